"""Tool calls for a scripted coding agent, and a sweep in which it makes them."""

from tests.support.lab import events, with_proposer
from tests.support.provider import Say

QUICK = {"proposals": 1, "controls": False, "winner": {"finalists": 1}}


def write(name, source):
    return "write", {"path": f"drafts/{name}/harness.py", "content": source}


def handing_in(name, source, **arguments):
    return [write(name, source), ("hand_in", {"name": name, "hypothesis": "It may help.", **arguments})]


def results_of(lab, *calls, task=None, harness=None, **settings):
    """What the agent's tools answer to these calls."""
    lab.provider.script = with_proposer(lambda seen: "Done." if seen.turn else Say(calls=list(calls)))
    sweep = lab.optimize(
        task or lab.task(heldout=0),
        harness or lab.harness("relay"),
        iterations=1,
        out="sweep",
        **QUICK,
        **settings,
    )
    return [
        event["result"]
        for event in events(sweep.path / "proposer/iteration-001/transcript.jsonl", "tool_result")
    ]


def without_marks(seen):
    return "".join(block["text"] for block in seen.body["system"])
