"""A sweep for Python users: its results as data frames, and the steps of an external proposer.

Reading has to start quickly, so the methods that run something import what they need themselves.
"""

from collections.abc import Callable, Coroutine, Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from meta_harness.api.arguments import (
    CandidateName,
    Flag,
    OptionalPlace,
    OptionalText,
    Place,
    checked_arguments,
)
from meta_harness.archive.reader import Archive
from meta_harness.metrics.permission import allow
from meta_harness.records.base import Json
from meta_harness.records.errors import InputError
from meta_harness.records.result import Comparison, GateResult, Result
from meta_harness.report.rows import CALL_COLUMNS, ITEM_COLUMNS, call_rows, item_rows

if TYPE_CHECKING:
    import pandas as pd

    from meta_harness.api.live_harness import LiveHarness
    from meta_harness.api.operations import Brief
    from meta_harness.api.python_code import Harnesses
    from meta_harness.api.sharing import SharedCopy
    from meta_harness.api.wiring import OpenOptions

T = TypeVar("T")
OptionalNumber = Annotated[float | None, "a number"]


class Sweep:
    """Every property reads the folder afresh, so it follows a sweep that is still running."""

    @checked_arguments
    def __init__(self, path: Place) -> None:
        self.path = Archive(Path(path)).root

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def _archive(self) -> Archive:
        return Archive(self.path)

    def __repr__(self) -> str:
        return f"Sweep({str(self.path)!r})"

    def _repr_html_(self) -> str:
        from meta_harness.report.cell import sweep_html

        return sweep_html(self._archive)

    @property
    def result(self) -> Result | None:
        """The verdict, once the sweep has ended."""
        return self._archive.result()

    @property
    def candidates(self) -> "pd.DataFrame":
        """One row for each candidate, as in its result.json."""
        return _frame(candidate.model_dump() for candidate in self._archive.candidates())

    @property
    def items(self) -> "pd.DataFrame":
        """One row for each scored item and trial, in every stage. A scorer's metrics are further columns."""
        return _frame(item_rows(self._archive), ITEM_COLUMNS)

    @property
    def calls(self) -> "pd.DataFrame":
        """One row for each reply, the proposer's too. Those that are not `reused` were paid for."""
        return _frame(call_rows(self._archive), CALL_COLUMNS)

    @checked_arguments
    def ask(self, **settings: Any) -> "Brief":
        """With `proposer="external"`, begin an iteration. The brief has `text`, `workspace` and `drafts`."""
        from meta_harness.api import operations

        return self._write(operations.ask, settings)

    @checked_arguments
    def tell(self, harnesses: "Harnesses" = (), **settings: Any) -> "pd.DataFrame":
        """Score functions, classes or folders, by default the brief's drafts. Return their rows of `candidates`."""
        from meta_harness.api import operations
        from meta_harness.api.python_code import harness_sources

        sources = [Path(h).expanduser() if isinstance(h, str) else h for h in harness_sources(harnesses)]
        batch = self._write(lambda root, options: operations.tell(root, sources, options), settings)
        return _frame(candidate.model_dump() for candidate in batch)

    @checked_arguments
    def finish(self, **settings: Any) -> Result:
        """End the search where it stands, and return the verdict."""
        from meta_harness.api import operations

        return self._write(operations.finish, settings)

    def _write(
        self, operation: "Callable[[Path, OpenOptions], Coroutine[Any, Any, T]]", settings: dict[str, Any]
    ) -> T:
        from meta_harness.api.blocking import block_on
        from meta_harness.api.notebook import default_progress
        from meta_harness.api.wiring import OpenOptions
        from meta_harness.settings.overrides import flatten

        with closing(default_progress()) as progress:
            return block_on(operation(self.path, OpenOptions(flatten(settings), progress)))

    @checked_arguments
    def harness(
        self,
        candidate: CandidateName = "best",
        *,
        trust: Flag = False,
        sandbox: Annotated[str, "a sandbox's name"] = "auto",
        **options: Any,
    ) -> "LiveHarness":
        """Return a candidate whose `solve(problem)` answers new problems, in the sandbox and outside the budget.

        The options are those of an export's `Harness`, such as `task`, `tools`, `user` and `trace`.
        """
        from meta_harness.api.live_harness import LiveHarness

        archive = self._archive
        return LiveHarness(archive, archive.find(candidate), trust=trust, sandbox=sandbox, **options)

    @checked_arguments
    def share(self, out: Place) -> "SharedCopy":
        """Write a copy that can be published when the data cannot, and return what was removed from it."""
        from meta_harness.api.sharing import share

        return share(self.path, Path(out))

    @checked_arguments
    def image(self, image_hash: Annotated[str, "the hash in an image's tag"]) -> bytes:
        """Return the file of the image that an input or a trace has as `<image HASH>`."""
        archive = self._archive
        archive.require_rows()
        if image_hash not in (images := archive.images):
            raise InputError(f"This sweep has no image {image_hash!r}. Give the hash in its tag.")
        return images[image_hash]

    @checked_arguments
    def source(self, candidate: CandidateName = "best") -> dict[str, str]:
        archive = self._archive
        files = archive.harness(archive.find(candidate))
        return {name: content.decode(errors="replace") for name, content in files.items()}

    @checked_arguments
    def compare(
        self,
        candidate: CandidateName,
        against: CandidateName,
        split: OptionalText = None,
        *,
        of: OptionalPlace = None,
        by: OptionalText = None,
        trust: Flag = False,
    ) -> Comparison:
        """`of` is another sweep on the same tasks, to take `against` from. `by` is the column to slice by."""
        from meta_harness.verdict.compare import compare_across

        home, away = open_for_figures(self.path, trust=trust), Sweep(of or self)._archive
        return compare_across((home, home.find(candidate)), (away, away.find(against)), split, by)

    @checked_arguments
    def slices(
        self, candidate: CandidateName = "best", *, by: Annotated[str, "a column's name"], trust: Flag = False
    ) -> "pd.DataFrame":
        """The score for each split and value of a column. `trust` lets a foreign sweep's own metric run."""
        from meta_harness.verdict.slicing import slice_scores

        archive = open_for_figures(self.path, trust=trust)
        return _frame(found.model_dump() for found in slice_scores(archive, archive.find(candidate), by))

    @checked_arguments
    def gate(
        self,
        *,
        min_score: OptionalNumber = None,
        against: OptionalPlace = None,
        max_drop: OptionalNumber = None,
    ) -> GateResult:
        """Check the harnesses that `evaluate` scored, as its flags of these names do. Raises if one is unscored."""
        from meta_harness.verdict.gate import Gate

        return Gate(min_score, Sweep(against)._archive if against else None, max_drop).check(self._archive)


def open_for_figures(sweep: Path, *, trust: bool) -> Archive:
    """Open a sweep in order to work out figures that it does not store, such as slices and comparisons.

    With `trust`, the task's own metric may run in the sandbox even if the sweep is somebody else's.
    """
    archive = Archive(sweep)
    if trust:
        allow(archive.tasks)
    return archive


def _frame(rows: Iterable[Json], columns: tuple[str, ...] = ()) -> "pd.DataFrame":
    import pandas as pd

    # Arrow's strings cannot hold all that a model can emit.
    with pd.option_context("mode.string_storage", "python"):
        return pd.DataFrame(listed) if (listed := list(rows)) else pd.DataFrame(columns=list(columns))
