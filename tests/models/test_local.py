"""The real small model. It is downloaded on first use."""

import asyncio

import pytest

from meta_harness.models.local import Local
from meta_harness.records.calls import Message, Request
from meta_harness.records.errors import ProviderDown, Rejected
from meta_harness.settings.composing import compose

pytestmark = pytest.mark.slow

OPENING = "You answer questions about geography, in as few words as you can, and never add a greeting. " * 3


def request(text, **options):
    return Request(messages=(Message(role="user", content=text),), **{"max_tokens": 8, **options})


def test_a_batch_answers_as_single_calls_do_and_each_row_keeps_its_own_settings():
    questions = ["The capital of France is", "Which city is the capital of Japan, and has been since 1868?"]
    requests = [
        *(request(question, system=OPENING) for question in questions),
        request(questions[0], system=OPENING, max_tokens=2),
        request(questions[0], system=OPENING, stop=("Paris",), max_tokens=20),
        request(questions[0], system=OPENING, temperature=2.0),
    ]

    async def work():
        model = Local(compose({"model": "local"}).model)
        alone = [await model.complete(each, seed=1) for each in requests]
        together = await asyncio.gather(*(model.complete(each, seed=1) for each in requests))
        with pytest.raises(Rejected, match="too long"):
            await model.complete(request("word " * 9000), seed=0)
        await model.close()
        return alone, together

    alone, together = asyncio.run(work())

    assert together == alone
    assert "Paris" in alone[0].text
    assert (alone[2].stop_reason, alone[2].usage.output_tokens) == ("max_tokens", 2)
    assert alone[3].stop_reason == "stop_sequence" and "Paris" not in alone[3].text
    assert alone[4].text != alone[0].text


def test_a_model_that_cannot_load_is_not_the_harnesss_fault(tmp_path):
    model = Local(compose({"model": "local", "model.folder": str(tmp_path)}).model)

    with pytest.raises(ProviderDown, match="local model"):
        asyncio.run(model.complete(request("Hello"), seed=0))
