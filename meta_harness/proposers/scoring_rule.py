"""Says how a task's answers are scored, without giving away an answer.

A user's own scorer may hold answers, so its source is never shown. The first paragraph of the function's docstring
is, unless it quotes a row outside `train` or a value in the scorer's own files.
"""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress

from meta_harness.records.base import to_json
from meta_harness.records.task import Task
from meta_harness.scorers.registry import scorer_class

LONGEST_RULE, LONGEST_OPTIONS = 600, 2000
PASSAGE_WORDS = 4
"""A run of this many words from a row is a quotation."""
HARMLESS = frozenset({"", "0", "1", "0 0", "1 0", "true", "false", "none"})
"""Scores, which any rule may name."""


_RULES: dict[str, str] = {}
"""By the task's grading hash. Checking a docstring reads every row, which is too slow to do for each brief."""


def scoring_rule(task: Task) -> str:
    if task.grading_hash not in _RULES:
        _RULES[task.grading_hash] = _rule(task)
    return _RULES[task.grading_hash]


def _rule(task: Task) -> str:
    spec = task.spec
    if ".py:" in spec.scorer:
        rule = _docstring(task)
        stated = f" It says of itself: {rule}" if rule and not _quotes_a_secret(rule, task) else ""
        return f"The task's own function scores each answer, and its source is hidden.{stated}"
    options = to_json(spec.scorer_options).decode()[:LONGEST_OPTIONS] if spec.scorer_options else ""
    return " ".join(
        filter(None, [scorer_class(spec.scorer).description, options and f"Its options: {options}"])
    )


def _docstring(task: Task) -> str:
    file, _, name = task.spec.scorer.rpartition(":")
    with suppress(SyntaxError, ValueError):
        for node in reversed(ast.parse(task.code.get(file, b"")).body):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name == name:
                paragraph = (ast.get_docstring(node) or "").partition("\n\n")[0].partition(">>>")[0]
                return " ".join(paragraph.split())[:LONGEST_RULE]
    return ""


def _quotes_a_secret(rule: str, task: Task) -> bool:
    """Whether the rule holds a whole hidden value, or a passage of one, that a proposer cannot read elsewhere."""
    if re.search(r"\b(search|select|heldout)-\d", rule):
        return True
    train = (text for item in task.splits["train"] for text in (item.input, item.target or ""))
    public = f" {' | '.join(map(_plain, [task.spec.description, *task.spec.labels, *train]))} "
    values = set(map(_plain, _row_values(task)))
    rows = f" {' | '.join(values)} "
    values.update(map(_plain, _code_values(task)))
    words = _plain(rule).split()
    passages = (" ".join(words[n : n + PASSAGE_WORDS]) for n in range(len(words) - PASSAGE_WORDS + 1))
    padded = f" {' '.join(words)} "
    quoted = [value for value in values - HARMLESS if f" {value} " in padded]
    quoted += [passage for passage in passages if f" {passage} " in rows]
    return any(f" {text} " not in public for text in quoted)


def _plain(text: str) -> str:
    """Keep the words alone. In a script that is written without spaces, each character counts as one."""
    return " ".join(
        re.findall(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W_\u0e00-\u0eff\u3040-\u9fff]+", text.casefold())
    )


def _row_values(task: Task) -> Iterator[str]:
    for split, items in task.splits.items():
        for item in items if split != "train" else ():
            yield from (item.input, *item.right_answers, *_leaves(item.row))
        yield from (item.user for item in items if item.user)


def _leaves(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _leaves(part)
    else:
        yield str(value)


def _code_values(task: Task) -> Iterator[str]:
    """Yield the constants in the scorer's Python files, and the cells of its other files."""
    for name, content in task.code.items():
        if not name.endswith(".py"):
            yield from re.split(r"""[\n\t,:;="'\[\]{}]""", content.decode(errors="replace"))
            continue
        with suppress(SyntaxError, ValueError):
            nodes = list(ast.walk(ast.parse(content)))
            # Docstrings, and the names of columns and metrics, are no values.
            names = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
            names |= {id(node.slice) for node in nodes if isinstance(node, ast.Subscript)}
            names |= {id(key) for node in nodes if isinstance(node, ast.Dict) for key in node.keys}
            yield from (str(n.value) for n in nodes if isinstance(n, ast.Constant) and id(n) not in names)
