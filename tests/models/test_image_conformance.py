"""Images reach every provider that takes them. The real SDKs call a server that keeps each one's rules for images."""

import io
import random

import pytest
from PIL import Image

from meta_harness.models.images import most_tokens
from meta_harness.models.services import wire_formats
from meta_harness.records.calls import Message, ToolSpec
from meta_harness.records.errors import ProviderDown, Rejected
from meta_harness.runtime.images import as_base64, as_data_url, hash_of, tag_of
from tests.support.hosts import HOSTS
from tests.support.lab import events
from tests.support.provider import Say
from tests.support.vision import colour_in, picture, sees

each_host = pytest.mark.parametrize("host", [name for name, host in HOSTS.items() if host.images.formats])
RED, BLUE = picture("red"), picture("blue", kind="JPEG")


def tag(data):
    return tag_of(hash_of(data))


def files(*images):
    return {hash_of(data): data for data in images}


@each_host
def test_images_are_sent_in_their_places_and_never_traced(connect, provider, tmp_path, host):
    gif = picture("green", kind="GIF")
    text = f"{tag(RED)}\n{tag(gif)} are examples. And this? {tag(BLUE)}"

    reply = connect(host).answers(sees).ask(text, images=files(RED, BLUE, gif))

    sent = provider.seen[-1]
    assert (reply.text, sent.images[::2], colour_in(sent.images[1])) == ("blue", [RED, BLUE], "green")
    assert [part.get("text") for part in sent.messages[-1]["content"]] == [
        None,
        None,
        " are examples. And this? ",
        None,
    ]
    trace = (tmp_path / "trace.jsonl").read_text()
    assert tag(BLUE) in trace and as_base64(BLUE)[:60] not in trace


@each_host
def test_images_in_a_system_prompt_and_in_a_tools_result_are_shown_by_the_user(connect, provider, host):
    model = connect(host).answers(
        lambda seen: sees(seen) if seen.turn else Say(calls=[("zoom", {})], thinking="so")
    )
    fields = {"tools": [ToolSpec(name="zoom", parameters={})], "system": f"Key: {tag(RED)}"}

    first = model.ask("Zoom.", images=files(RED), **fields)
    result = Message(role="tool", content=f"Closer: {tag(BLUE)}", tool_call_id=first.tool_calls[0].id)
    model.ask("Zoom.", first.message, result, images=files(RED, BLUE), **fields)

    assert provider.seen[-1].images == [RED, BLUE]
    assert "Closer: [image 2]" in provider.seen[-1].prompt


@each_host
@pytest.mark.parametrize("size", [(1, 1), (2500, 1200)])
def test_the_reservation_covers_what_an_image_costs(connect, tmp_path, host, size):
    image = picture(size=size)

    reply = connect(host).ask(tag(image), images=files(image), max_tokens=5)

    reserved = events(tmp_path / "trace.jsonl", "sent")[-1]["reserved"]["tokens"]
    assert HOSTS[host].images.tokens(*size) - 1 < reply.usage.tokens <= reserved < 13_000


def test_the_model_that_counts_far_more_for_an_image_has_that_reserved():
    assert most_tokens(picture(size=(1024, 1024)), "gpt-4o-mini") == 2833 + 4 * 5667


def test_large_and_many_images_are_made_to_fit(connect, provider):
    noise = Image.frombytes("RGB", (700, 700), random.Random(0).randbytes(3 * 700 * 700))
    noise.save(file := io.BytesIO(), "PNG")
    heavy, wide = file.getvalue(), picture(size=(8200, 20))
    model = connect("bedrock")

    model.ask(tag(wide), images=files(wide))
    model.ask(tag(wide) + tag(heavy) * 20, images=files(wide, heavy))

    assert [Image.open(io.BytesIO(seen.images[0])).width for seen in provider.seen] == [2576, 2000]
    assert len(provider.seen[-1].images) == 21


@each_host
def test_a_gateway_clients_image_is_sent_as_given_and_never_traced(connect, provider, tmp_path, host):
    model, url = connect(host).answers(sees), as_data_url(BLUE)
    source = {"type": "base64", "media_type": "image/jpeg", "data": as_base64(BLUE)}
    parts = {
        "messages": ("/v1/messages", "messages", {"type": "image", "source": source}),
        "chat": (
            "/v1/chat/completions",
            "messages",
            {"type": "image_url", "image_url": {"url": url, "detail": "low"}},
        ),
        "responses": ("/v1/responses", "input", {"type": "input_image", "image_url": url, "detail": "low"}),
    }
    served = [kind for kind in wire_formats(model.settings) if kind in parts]
    for kind in served if "responses" in HOSTS[host].path else served[:1]:
        path, field, part = parts[kind]

        status, answer = model.post(path, {field: [{"role": "user", "content": [part]}]})

        assert (status, provider.seen[-1].messages[0]["content"]) == (200, [part]), answer
    trace = (tmp_path / "trace.jsonl").read_text()
    assert tag(BLUE) in trace and as_base64(BLUE)[:60] not in trace


def test_a_gateway_client_is_told_that_its_file_is_no_image(connect, provider):
    part = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}

    status, answer = connect("vllm").post(
        "/v1/chat/completions", {"messages": [{"role": "user", "content": [part]}]}
    )

    assert (status, provider.seen) == (400, [])
    assert "is not a PNG" in answer["error"]["message"]


def test_a_model_that_is_known_to_take_no_images_is_never_called(connect, provider):
    with pytest.raises(Rejected, match="gpt-oss-120b takes no images"):
        connect("vllm", name="gpt-oss-120b").ask(tag(RED), images=files(RED))

    assert not provider.seen


def test_a_server_that_refuses_every_image_ends_the_run_and_fails_no_item(connect, tmp_path):
    with pytest.raises(ProviderDown, match="has images, and deepseek-chat takes none"):
        connect("deepseek").ask(tag(RED), images=files(RED), needs_images=True)

    assert not any(event.get("rejected") for event in events(tmp_path / "trace.jsonl"))


def test_too_many_images_are_the_requests_own_fault(connect):
    with pytest.raises(Rejected, match="Too many images"):
        connect("anthropic").ask(tag(RED) * 101, images=files(RED), needs_images=True)
