"""instructions(task), as_list(examples, problem), as_turns(examples, problem), sections(title=text, ...): the
usual parts of a prompt. direct_instructions(task) or ANSWER_FORM, for one call that answers, and END_WITH_ANSWER,
after a method of your own, ask for the form that `read_answer` reads. END_WITH_VERDICT asks for what `rejects` reads.
chat_turns(problem): the messages of a problem that is a chat, else none. as_turns sends them as turns.
"""

import json
from collections.abc import Sequence
from typing import Any

END_WITH_ANSWER = "When you have finished, end with `Answer:` on a new line, followed by the answer alone."
ANSWER_FORM = "If you write more than the answer, end with `Answer:` and the answer alone."
END_WITH_VERDICT = "End with a line that says `Verdict: pass`, or `Verdict: fail` if you found a real fault."
_ROLES = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "gpt": "assistant",
}


def instructions(task: Any) -> str:
    labels = f"\nLabels: {', '.join(task.labels)}" if task.labels else ""
    return f"{task.description}{labels}"


def direct_instructions(task: Any) -> str:
    """The instructions, and the form of the reply. They neither ask for reasoning nor forbid it."""
    return f"{instructions(task)}\n{ANSWER_FORM}"


def as_list(examples: Sequence[Any], problem: str) -> str:
    """One text: the examples, and then the problem in the same form."""
    shots = [f"Input: {example.input}\nAnswer: {example.target}" for example in examples if example.target]
    return "\n\n".join([*shots, f"Input: {problem}\nAnswer:"])


def as_turns(examples: Sequence[Any], problem: str) -> list[dict[str, str]]:
    """A conversation in which the model has already answered the examples correctly."""
    turns = []
    for example in examples:
        if example.target:
            chat = [turn for turn in chat_turns(example.input) if turn["role"] != "system"]
            turns += [
                *(chat or [{"role": "user", "content": example.input}]),
                {"role": "assistant", "content": example.target},
            ]
    return [*turns, *(chat_turns(problem) or [{"role": "user", "content": problem}])]


def chat_turns(problem: str) -> list[dict[str, str]]:
    """The turns of a problem that is a chat, as JSON, for `ctx.model`. A chat with tool calls or images has none."""
    try:
        turns = [
            {
                "role": _ROLES[turn.get("role") or turn["from"]],
                "content": turn.get("content") or turn["value"],
            }
            for turn in json.loads(problem)
        ]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return []
    spoken = [turn["role"] for turn in turns if turn["role"] != "system"]
    is_text = all(isinstance(turn["content"], str) for turn in turns)
    return turns if is_text and spoken[:1] == spoken[-1:] == ["user"] else []


def sections(**parts: object) -> str:
    """Each part under its name as a heading. A list becomes numbered lines, and an empty part is left out."""
    return "\n\n".join(
        f"## {name.replace('_', ' ').capitalize()}\n{_numbered(part) if isinstance(part, list) else part}"
        for name, part in parts.items()
        if part
    )


def _numbered(entries: Sequence[object]) -> str:
    return "\n".join(f"{number}. {entry}" for number, entry in enumerate(entries, 1))
