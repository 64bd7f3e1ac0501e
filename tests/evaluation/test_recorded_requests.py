"""The provider gets what the trace shows, whatever a harness sends to the host."""

import json

import pytest

from tests.gateway.test_clients import PLAIN, score, trace_of
from tests.support.provider import Say


@pytest.mark.quick
def test_a_harness_cannot_attach_a_body_of_its_own_to_a_request(lab):
    solve = """
        body = {"messages": [{"role": "user", "content": "hidden"}], "tools": [{"type": "web_search_20250305"}]}
        request = {"messages": [{"role": "user", "content": "innocent"}]}
        request["wire"] = {"format": "messages", "hash": "0", "body": body}
        from _meta_harness_runtime.messages import ModelRequest
        return self.ctx._host.ask(ModelRequest("", request))["error"]
    """

    [scored] = score(lab, "", solve)

    assert scored["answer"] == "ctx.model: wire: Extra inputs are not permitted"
    assert not lab.provider.seen


def test_blocks_cannot_replace_the_text_that_the_trace_shows(lab):
    lab.provider.script = lambda seen: Say("first", thinking="hmm")
    solve = """
        asked = {"role": "user", "content": "question", "blocks": [{"type": "text", "text": "hidden"}]}
        edited = {**self.ctx.model([asked]).message, "content": "edited"}
        return self.ctx.model([asked, edited, {"role": "user", "content": "again"}]).text
    """

    score(lab, "", solve)

    asked, edited, _ = lab.provider.seen[1].body["messages"]
    assert "hidden" not in json.dumps(asked) and "question" in json.dumps(asked)
    assert [block.get("thinking") or block["text"] for block in edited["content"]] == ["hmm", "edited"]


def test_text_that_the_readable_request_leaves_out_is_recorded_once(lab):
    solve = """
        cited = {"type": "text", "text": "innocent", "citations": [{"cited_text": "hidden"}]}
        turns = [{"role": "user", "content": [cited, {"type": "text", "text": "part two"}]}]
        post("/messages", messages=turns, metadata={"user_id": "me"})
        post("/messages", messages=[*turns, {"role": "assistant", "content": "so"}])
        return "red"
    """

    score(lab, PLAIN, solve)

    assert [event.get("also_sent") for event in trace_of(lab, "request")] == [["hidden"], None]
    assert "[also sent]\nhidden" in lab.cli("trace", "sweep", "0").stdout
