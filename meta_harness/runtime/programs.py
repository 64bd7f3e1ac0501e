"""The kinds of untrusted code that a worker runs: a harness, and a task's own scorer and tools."""

import importlib
import json
import math
import numbers
import os
import sys
from base64 import b64decode
from collections.abc import Mapping, Sequence
from functools import cached_property
from types import SimpleNamespace
from typing import Any, ClassVar

from .context import Context, Example, TaskInfo, Tool
from .corpus import CORPUS, Corpus
from .images import Image
from .messages import FilesRequest, Host, Json


class WrongAnswer(TypeError):
    """The code returned something that cannot be an answer."""


class HarnessProgram:
    def __init__(
        self,
        host: Host,
        folder: str,
        task: Json,
        tools: Sequence[Json] = (),
        resources: Json | None = None,
    ) -> None:
        _run_as_from_root(folder)
        module = importlib.import_module("harness")
        self._host = host
        self._context = context = Context(TaskInfo(**task), host)
        context.tools.update({tool["name"]: Tool(**tool, _host=host) for tool in tools})
        if resources and CORPUS in resources:
            context.corpus = Corpus(resources[CORPUS])
        self._harness = module.Harness(context)
        if not callable(getattr(self._harness, "solve", None)):
            raise AttributeError("Harness has no method solve(self, problem)")
        self.learns = hasattr(self._harness, "learn")

    def learn(self, examples: list[Json]) -> None:
        self._harness.learn(
            [Example(**{**row, "images": self._images(row.get("images", ()))}) for row in examples]
        )

    def _images(self, hashes: Sequence[str]) -> list[Image]:
        return [Image(image_hash, self._host) for image_hash in hashes]

    def solve(self, problem: str, images: Sequence[str] = ()) -> str:
        self._context.images[:] = self._images(images)
        answer = self._harness.solve(problem)
        if isinstance(answer, str):
            return answer
        if isinstance(answer, bool) or (getattr(answer, "dtype", None) == "bool" and not answer.shape):
            return json.dumps(bool(answer))  # A task spells boolean targets in this way too.
        if isinstance(answer, numbers.Real):
            return str(answer)
        if not isinstance(answer, list | tuple | dict):
            raise WrongAnswer(f"solve returned {type(answer).__name__}, not text, a number, a list or a dict")
        try:
            return json.dumps(answer, ensure_ascii=False, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise WrongAnswer(
                f"solve returned a {type(answer).__name__} that JSON cannot hold: {error}"
            ) from None


def _run_as_from_root(folder: str) -> None:
    """Let code that was written to run from its repository's root find its files and modules.

    The working directory has to be writable, so it gets links to what the read-only folder holds.
    """
    src = os.path.join(folder, "src")
    roots = [folder, src] if os.path.isdir(src) else [folder]
    sys.path[:0] = roots
    # These are for child programs. PYTHONSAFEPATH was meant only for the worker's own start.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*roots, os.environ.get("PYTHONPATH")]))
    os.environ.pop("PYTHONSAFEPATH", None)
    for name in os.listdir(folder):
        if name != "harness.py":
            os.symlink(os.path.join(folder, name), name)


class ScoredItem(SimpleNamespace):
    """The `item` that a task's own scorer is given."""

    host: ClassVar[Host]
    """It is kept on the class, so that a scorer can copy or pickle an item."""

    @cached_property
    def files(self) -> dict[str, bytes]:
        """The item's files as the tools have left them. They may be large, so they are fetched on first use."""
        encoded = self.host.ask(FilesRequest())["files"]
        return {name: b64decode(content) for name, content in encoded.items()}


class ScorerProgram:
    learns = False

    def __init__(self, host: Host, folder: str, function: str) -> None:
        file, _, name = function.rpartition(":")
        parent, file_name = os.path.split(os.path.normpath(os.path.join(folder, file)))
        sys.path[:0] = [parent, folder]
        ScoredItem.host = host
        self._score = getattr(importlib.import_module(os.path.splitext(file_name)[0]), name)

    def score(self, answer: str, item: Json) -> Json:
        """Accepts a number, a mapping with `score`, or a tuple of score, feedback and metrics."""
        given: Any = self._score(answer, ScoredItem(**item))
        if isinstance(given, tuple):
            given = dict(zip(("score", "feedback", "metrics"), given, strict=False))
        grade = dict(given) if isinstance(given, Mapping) else {"score": given}
        score, feedback = grade.pop("score", None), grade.pop("feedback", None)
        metrics = {**(grade.pop("metrics", None) or {}), **grade}
        return {
            "score": _number("the score", score),
            "feedback": str(feedback or ""),
            "metrics": {str(name): _number(f"metric {name!r}", value) for name, value in metrics.items()},
        }


def _number(what: str, value: Any) -> float:
    if not hasattr(value, "__float__") or not math.isfinite(float(value)):
        raise WrongAnswer(f"{what} is {value!r}, not a finite number")
    return float(value)


def tools_from(host: Host, folder: str, package: str, **arguments: Any) -> Any:
    """Load a task's tools. The code that runs them needs more than the standard library, so it comes with them."""
    sys.path.insert(0, folder)
    return importlib.import_module(package).ToolProgram(folder, **arguments)


PROGRAMS: dict[str, Any] = {"tools_from": tools_from, "harness": HarnessProgram, "scorer": ScorerProgram}
