"""Starts an answer and its tests in two sandboxes, and reads the result that the tests' side writes."""

import ast
import asyncio
import os
import shlex
import sys
import tempfile
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from pydantic import PositiveFloat

from meta_harness.archive.files import remove_tree, write_folder
from meta_harness.environments.base import EnvironmentFault
from meta_harness.environments.scripts import ScriptResult, run_script
from meta_harness.records.base import Json, from_json, to_json
from meta_harness.records.task import Grade, Item
from meta_harness.sandbox.base import Grants
from meta_harness.scorers.base import Attempt, Scorer, ScorerContext, ScorerFault, ScorerOptions
from meta_harness.scorers.structures import inside_fence

_GUEST = Path(__file__).with_name("guest")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class PythonTestsOptions(ScorerOptions):
    seconds: PositiveFloat = 20
    """The limit for all of one item's tests."""


class PythonTestsScorer(Scorer):
    """Feedback never quotes the tests, since a proposer reads it."""

    options_type = PythonTestsOptions
    options: PythonTestsOptions
    description = (
        "The answer is Python code. It scores 1 if it passes all of the item's hidden tests, and else 0. Where the "
        "input is the start of a function, the answer may be the rest of it or the whole function."
    )
    needs_target = False
    answer_kind = "code"
    targets_are_labels = False

    async def load(self, context: ScorerContext) -> None:
        self._config = context.sandbox_config
        self._guest = {f"guest/{path.name}": path.read_bytes() for path in _GUEST.glob("*.py")}
        # The limit is by the clock, so the tests must not have to share a core with many others.
        self._cores = asyncio.Semaphore(os.cpu_count() or 1)

    async def grade(self, attempt: Attempt) -> Grade:
        async with self._cores:
            home = Path(tempfile.mkdtemp(prefix="python-tests-", dir=self._config.scratch)).resolve()
            try:
                run = await self._run_both(home, attempt)
                return self._read_result(home / "tests/work/result.json", run)
            except EnvironmentFault as fault:
                raise ScorerFault(str(fault)) from None
            finally:
                await asyncio.to_thread(remove_tree, home)

    async def _run_both(self, home: Path, attempt: Attempt) -> ScriptResult:
        """Return how the tests' side ended."""
        with ExitStack() as pipes:
            (answer_reads, tests_write), (tests_read, answer_writes) = _pipe(pipes), _pipe(pipes)
            item = attempt.item
            start = _starter_code(item.input)
            answer_job = {"answer": inside_fence(attempt.answer), "start": item.input if start else ""}
            tests_job = _tests_job(item, start)
            sides = [
                asyncio.create_task(self._run(home / "tests", tests_job, (tests_read, tests_write))),
                asyncio.create_task(self._run(home / "answer", answer_job, (answer_reads, answer_writes))),
            ]
            try:
                run = await asyncio.shield(sides[0])
                if (home / "tests/work/answer-started").exists():
                    return run
                # No code of the answer has run yet, so it is not to blame.
                raise ScorerFault(
                    f"Python did not start in a sandbox: {str(run)[-300:]} {str(await sides[1])[-300:]}"
                )
            finally:
                for side in sides:
                    side.cancel()
                await asyncio.gather(*sides, return_exceptions=True)

    async def _run(self, folder: Path, job: Json, pipe_ends: Sequence[IO[bytes]]) -> ScriptResult:
        write_folder(folder / "given", {**self._guest, "job.json": to_json(job)})
        write_folder(folder / "work", {})
        grants = Grants(
            cwd=folder / "work",
            read=(folder / "given",),
            write=(folder / "work",),
            hide=self._config.hide,
            env={"PYTHONHASHSEED": "0", "PYTHONPATH": str(folder / "given")},
        )
        words = [
            sys.executable,
            "-P",
            "-B",
            "-m",
            f"guest.{folder.name}_side",
            str(folder / "given/job.json"),
        ]
        script = f"exec {shlex.join(words)} {' '.join(str(end.fileno()) for end in pipe_ends)} </dev/null"
        # The answer's side outlasts the tests' limit, so that a slow answer is reported as slow.
        seconds = self.options.seconds + (1 if folder.name == "answer" else 0)
        return await run_script(self._config.sandbox, grants, script, self._config.limits, seconds, pipe_ends)

    def _read_result(self, file: Path, run: ScriptResult) -> Grade:
        if run.stopped or not file.exists():
            return Grade(score=0, feedback=f"The tests were stopped {run.stopped or 'before their end'}.")
        result = from_json(file.read_bytes())
        if result["outcome"] == "broken":
            raise ScorerFault(result["reason"])
        return Grade(score=float(result["outcome"] == "passed"), feedback=result["reason"])


def _pipe(pipes: ExitStack) -> tuple[IO[bytes], IO[bytes]]:
    reading, writing = os.pipe()
    return pipes.enter_context(open(reading, "rb", 0)), pipes.enter_context(open(writing, "wb", 0))


def _tests_job(item: Item, start: list[ast.stmt]) -> Json:
    """Work out, from the item alone, which names its tests may take from an answer.

    The tests get their own copy of the imports and the finished functions of the item's code. Otherwise an answer
    could replace a function that the tests rely on.
    """
    target = item.target or ""
    solution = _statements(target) or (_statements(item.input + target) if start else [])
    imports = [node for node in (*start, *solution) if isinstance(node, ast.Import | ast.ImportFrom)]
    finished = [node for node in start[:-1] if isinstance(node, ast.FunctionDef) and not _is_stub(node)]
    return {
        "tests": item.tests,
        "given": [ast.unparse(node) for node in (*imports, *finished)],
        "asked_for": sorted({node.name for node in (*start, *solution) if isinstance(node, _DEFINITIONS)}),
    }


def _starter_code(problem: str) -> list[ast.stmt]:
    """Return the statements of an input that is code for the answer to go on from, and otherwise none."""
    statements = _statements(problem) or _statements(f"{problem.rstrip()}\n        pass")
    return statements if statements and isinstance(statements[-1], _DEFINITIONS) else []


def _is_stub(function: ast.FunctionDef) -> bool:
    return all(
        isinstance(node, ast.Pass | ast.Raise)
        or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
        for node in function.body
    )


def _statements(source: str) -> list[ast.stmt]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
