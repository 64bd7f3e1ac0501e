"""Batches, padding and kept prefixes must give the tokens that plain `generate` gives, for every kind of layer."""

import asyncio
import threading
import time

import pytest

from meta_harness.models.local import Local
from meta_harness.records.calls import Message, Request
from meta_harness.records.settings import ModelSettings

pytestmark = pytest.mark.slow

MAMBA_2 = {"mamba_n_heads": 4, "mamba_d_head": 16, "mamba_d_state": 8, "mamba_chunk_size": 16}
LINEAR = {"linear_num_key_heads": 2, "linear_num_value_heads": 2}
LINEAR |= {"linear_key_head_dim": 8, "linear_value_head_dim": 8, "head_dim": 32}
WINDOW = {"sliding_window": 24}
"""Longer than the trial at loading, as a real window is, and shorter than the prompts."""

BOTH, BATCHES, NEITHER = (True, True), (True, False), (False, False)
ARCHITECTURES = {
    "llama": (BOTH, {}),
    "mistral": (BOTH, WINDOW),
    "gemma3_text": (BOTH, {**WINDOW, "head_dim": 8, "layer_types": ["sliding_attention", "full_attention"]}),
    "lfm2": (BOTH, {"layer_types": ["conv", "full_attention"]}),
    "qwen3_5_text": (BOTH, {**LINEAR, "layer_types": ["linear_attention", "full_attention"]}),
    "falcon_h1": (BOTH, {**MAMBA_2, "mamba_d_ssm": 64}),
    "bamba": (BOTH, {**MAMBA_2, "attn_layer_indices": [1]}),
    "mamba2": (BOTH, {"num_heads": 4, "head_dim": 16, "n_groups": 1, "state_size": 8, "chunk_size": 16}),
    # These two lose their state, with no error, when they are given several tokens after a prefix.
    "mamba": (BATCHES, {}),
    "jamba": (
        BATCHES,
        {"attn_layer_period": 2, "attn_layer_offset": 1, "num_experts": 1, "num_experts_per_tok": 1},
    ),
    "rwkv": (NEITHER, {}),
    "recurrent_gemma": (NEITHER, {"block_types": ["recurrent", "attention"], "lru_width": 32}),
}
OPENING = "These instructions are shared by every prompt. "
QUESTIONS = {"Why?": 9, "And what then?": 2, "Who was it?": 6, "Where did they all go?": 8}


def request(text, max_tokens=4):
    return Request(messages=(Message(role="user", content=text),), max_tokens=max_tokens)


def local(folder):
    return Local(ModelSettings(kind="local", name="tiny", folder=str(folder)))


@pytest.fixture
def batches(monkeypatch):
    """Notes each batch as its decoder, its size and the length of its prefix."""
    from meta_harness.models.local_decoding import Decoder

    seen, decode = [], Decoder.decode

    def noting(self, prompts, prefix, choose):
        seen.append((self, len(prompts), prefix))
        decode(self, prompts, prefix, choose)

    monkeypatch.setattr(Decoder, "decode", noting)
    return seen


def answered_together(*asked):
    """The models' thread is held until every request has arrived, so that the batches are always the same."""
    from meta_harness.models.local import MODEL_THREAD

    async def work():
        arrived = threading.Event()
        MODEL_THREAD.submit(arrived.wait)
        replies = asyncio.gather(*(model.complete(each, seed=0) for model, each in asked))
        asyncio.get_running_loop().call_soon(arrived.set)
        return await replies

    return asyncio.run(work())


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_shortcuts_give_the_tokens_of_plain_generation(architecture, tmp_path, batches, monkeypatch):
    from tests.support.tiny_models import save_tiny_model

    shortcuts, options = ARCHITECTURES[architecture]
    plain, tokenizer = save_tiny_model(tmp_path, architecture, **options)
    # Most random bytes are not text, so a reply shows its tokens by number.
    monkeypatch.setattr(type(tokenizer), "decode", lambda self, tokens, **_: str(tokens))

    def expected(text, length):
        prompt = tokenizer(text, return_tensors="pt")["input_ids"]
        return str(plain.generate(prompt, max_new_tokens=length, do_sample=False)[0, len(text) :].tolist())

    model = local(tmp_path)
    for opening in ("", OPENING, OPENING):
        asked = {opening + question: length for question, length in QUESTIONS.items()}
        replies = answered_together(*((model, request(*each)) for each in asked.items()))
        assert [reply.text for reply in replies] == [expected(*each) for each in asked.items()]

    assert (any(size > 1 for _, size, _ in batches), any(prefix for *_, prefix in batches)) == shortcuts


def test_two_models_take_turns_and_one_that_fails_leaves_the_other_working(tmp_path, batches):
    from meta_harness.records.errors import ProviderDown
    from tests.support.tiny_models import save_tiny_model

    save_tiny_model(tmp_path / "tiny")
    first, second = local(tmp_path / "tiny"), local(tmp_path / "tiny")
    unlike = [request("a"), request("b" * 50), request("c" * 200)]
    with pytest.raises(ProviderDown):
        answered_together((local(tmp_path), unlike[0]))

    replies = answered_together(*((model, each) for model in (first, second) for each in unlike))

    decoders = [decoder for decoder, *_ in batches]
    assert decoders == decoders[:2] * 3 and decoders[0] is not decoders[1]
    assert replies[:3] == replies[3:]
    asyncio.run(first.close())
    assert answered_together((second, unlike[0])) == replies[:1]


def test_the_threads_follow_the_cores_that_are_free(tmp_path, monkeypatch):
    from meta_harness.models import local_threads

    now, threads, idle = [0.0], [4], [1.0]
    monkeypatch.setattr(local_threads, "CORE_TIMES", tmp_path / "stat")
    monkeypatch.setattr(local_threads.os, "sched_getaffinity", lambda _: {0, 1, 2, 3})
    monkeypatch.setattr(local_threads.torch, "get_num_threads", lambda: threads[-1])
    monkeypatch.setattr(local_threads.torch, "set_num_threads", threads.append)
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    def a_second_passes(idle_cores):
        now[0] += 1
        idle[0] += idle_cores
        ours = [f"cpu{n} 0 0 0 {round(idle[0] * 25)} 0" for n in range(4)]
        (tmp_path / "stat").write_text("\n".join([*ours, f"cpu4 0 0 0 {round(now[0] * 100)} 0"]))

    a_second_passes(4)
    count = local_threads.ThreadCount()
    for idle_cores in (4, 3, 0, 0, 2.2, 4):
        a_second_passes(idle_cores)
        count.adjust()
    assert threads == [4, 3, 1, 2, 4]
