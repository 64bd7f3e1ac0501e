"""read_answer(text, ctx.task, default=None): a reply's answer, in the form that the task's scorer takes. Its parts:
final_answer(text, default=None, task=None), what a reply marks as its answer; pick_label(text, labels);
pick_number(text). Also majority(answers); rejects(review), for `Verdict: fail`; listed(text), a list's entries.
"""

import json
import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import Any

from ._labels import mentions, pick_label
from ._marks import json_answer, json_in, long_answer, short_answer, stated_answer
from ._numbers import pick_number
from ._text import FENCE, bare, unfenced
from .thinking import without_thinking

__all__ = [
    "final_answer",
    "listed",
    "majority",
    "pick_label",
    "pick_number",
    "read_answer",
    "read_label",
    "rejects",
]

_ANSWER_KEYS = ("final_answer", "answer")
_LABEL_KEYS = ("label", "labels", "category", "class", "choice", "result")
_VERDICT = re.compile(r"^[ \t#*`]*verdict[ *]*:[ *]*(pass|fail)\b", re.I | re.M)
_ENTRY = re.compile(r"\s*(?:\d+[.)]|[-*•])[ \t]+(\S.*)")


def read_answer(text: str, task: Any, default: str | None = None) -> str:
    """Read a reply as a careful person would. What hedges between answers is left as it is, and earns nothing.

    With a `default`, only an answer that the reply marks as one replaces it.
    """
    reply = without_thinking(text)
    if task.answer_kind == "json":
        return _read_json(reply, default)
    if not task.short_answers:
        return _read_long(reply, task, default)
    reply = _before_invented_examples(reply)
    marked = _marked(reply, task)
    if marked is None and default is not None:
        return default
    passage = marked or reply
    if task.several_labels:
        return _read_label_set(passage, task.labels)
    if task.answer_kind == "number":
        return pick_number(passage)
    if task.answer_kind == "math":
        return bare(passage)
    if task.answer_kind == "choice":
        return _read_choice(passage, task.labels)
    if task.labels:
        return pick_label(passage, task.labels)
    return marked or stated_answer(reply) or bare(_only_code(reply))


def read_label(text: str, task: Any) -> str:
    """The same as `read_answer`."""
    return read_answer(text, task)


def final_answer(text: str, default: str | None = None, task: Any = None) -> str:
    """What a reply marks as its answer. If it marks none, `default`, or else the whole reply.

    It ends where a remark begins, unless `task` is one whose answers may be long.
    """
    reply = without_thinking(text)
    marked = short_answer(reply) if task is None or task.short_answers else long_answer(reply)
    return marked or (reply.strip() if default is None else default)


def majority(answers: Sequence[str]) -> str:
    """The most common answer. A tie goes to the one that came first, and an empty one has no vote."""
    return Counter([answer for answer in answers if answer] or answers).most_common(1)[0][0]


def rejects(review: str) -> bool:
    """Only a clear verdict rejects, so a model that cannot review leaves the work as it is."""
    verdicts = _VERDICT.findall(without_thinking(review))
    return bool(verdicts) and verdicts[-1].lower() == "fail"


def listed(text: str) -> list[str]:
    """The entries of a numbered or bulleted list. Lines indented under an entry belong to it."""
    entries: list[str] = []
    for line in textwrap.dedent(without_thinking(text)).splitlines():
        if entries and line[:1].isspace():
            entries[-1] = f"{entries[-1]} {line.strip()}".strip()
        elif entry := _ENTRY.match(line):
            entries.append(entry[1].strip())
    return entries


def _marked(reply: str, task: Any) -> str | None:
    marked = short_answer(reply)
    if task.labels or task.several_labels or task.answer_kind != "text":
        marked = json_answer(marked or reply, _ANSWER_KEYS + _LABEL_KEYS) or marked
    elif "json" not in task.description.lower():  # Otherwise the whole object is the answer.
        marked = json_answer(marked or reply, _ANSWER_KEYS) or marked
    return None if marked and _is_only_talk(marked, task) else marked


def _is_only_talk(passage: str, task: Any) -> bool:
    """As in "Answer: Let me think." The answer itself is then somewhere else in the reply."""
    if len(passage.split()) < 4 or task.several_labels or re.search(r"not\b|n't|\bnone\b", passage, re.I):
        return False
    if task.answer_kind == "choice":  # It may be an option's text.
        return False
    if task.answer_kind == "number":
        return not re.search(r"\d", passage)
    return bool(task.labels) and not mentions(passage, task.labels)


def _read_long(reply: str, task: Any, default: str | None) -> str:
    """A heading or a fence that the task itself asks for is kept, since its scorer may look for it."""
    marked = long_answer(reply)
    if marked is None and default is not None:
        return default
    answer = reply if marked is None or "Answer:" in task.description else marked
    if not re.search(r"```|code block|markdown", task.description, re.I):
        answer = _only_code(answer) if task.answer_kind == "code" else unfenced(answer)
    return answer.lstrip("\n").rstrip()


def _read_choice(passage: str, letters: Sequence[str]) -> str:
    """The scorer reads a single line itself, since it knows the options: "Vitamin C" need not be option C."""
    passage = bare(passage)
    if letter := re.fullmatch(r"\(?([A-Z])\)?\.?", passage):
        return letter[1]
    return pick_label(passage, letters) if "\n" in passage else passage


def _read_json(reply: str, default: str | None) -> str:
    marked = long_answer(reply)
    if marked is None and default is not None:
        return default
    passage = marked or reply
    return json_in(_only_code(passage)) or json_in(passage) or passage.strip()


def _only_code(text: str) -> str:
    """The longest code block, without the words around it. The whole text, if it has none."""
    return max((str(fence["code"]) for fence in FENCE.finditer(text)), key=len, default=text)


def _read_label_set(passage: str, labels: Sequence[str]) -> str:
    """The scorer reads lists itself, so this only drops a lead-in, and resolves "red and green"."""
    passage = bare(passage)
    lead_in = re.match(r"[^\n:]+:\s*\n|[\w ]*\b(?:labels|categories)(?: are:?|:) ", passage, re.I)
    if lead_in:
        passage = bare(passage[lead_in.end() :].strip().partition("\n\n")[0])
    known = {label.casefold() for label in labels}
    named = re.split(r",? and |, ", passage.removesuffix("."))
    if (
        " and " in passage
        and all(name.casefold() in known for name in named)
        and passage.casefold() not in known
    ):
        return json.dumps(named, ensure_ascii=False)
    return passage


def _before_invented_examples(reply: str) -> str:
    """After its answer, a small model may carry on the prompt's list of examples with some of its own."""
    answer, invented, _ = reply.strip().partition("\nInput: ")
    answer = answer.strip()
    is_answer = short_answer(answer) or ("\n" not in answer and not answer.endswith(":"))
    return answer if invented and is_answer else reply
