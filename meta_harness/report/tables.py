"""One table, written as aligned text, CSV, Markdown or LaTeX. A cell's text stays text in each."""

import csv
import io
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

from rich.cells import cell_len

from meta_harness.records.errors import InputError, suggestion

LATEX = {c: f"\\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "±": r"$\pm$",
}
FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


@dataclass(frozen=True)
class ReportTable:
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]

    @classmethod
    def of(cls, records: Sequence[Mapping[str, object]]) -> "ReportTable":
        columns = list({name: None for record in records for name in record})
        return cls(columns, [[record.get(name) for name in columns] for record in records])

    def render(self, style: str = "text") -> str:
        styles: dict[str, Callable[[], str]] = {
            "text": self._text,
            "csv": self._csv,
            "markdown": self._markdown,
            "latex": self._latex,
        }
        if style not in styles:
            raise InputError(f"There is no format {style!r}. {suggestion(style, styles)}")
        return styles[style]()

    def cells(self) -> list[list[str]]:
        return [[_words(cell) for cell in row] for row in (self.columns, *self.rows)]

    def _numeric(self) -> list[bool]:
        return [any(isinstance(row[n], int | float) for row in self.rows) for n in range(len(self.columns))]

    def _text(self) -> str:
        cells, numeric = self.cells(), self._numeric()
        widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

        def pad(cell: str, width: int, right: bool) -> str:
            gap = " " * (width - cell_len(cell))
            return gap + cell if right else cell + gap

        return "\n".join("  ".join(map(pad, row, widths, numeric)).rstrip() for row in cells)

    def _csv(self) -> str:
        def guard(cell: object) -> object:
            risky = isinstance(cell, str) and FORMULA.match(cell) and not NUMBER.fullmatch(cell)
            return f"'{cell}" if risky else cell

        out = io.StringIO()
        csv.writer(out, lineterminator="\n").writerows(map(guard, row) for row in (self.columns, *self.rows))
        return out.getvalue().rstrip("\n")

    def _markdown(self) -> str:
        head, *body = [
            [re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", cell) for cell in row] for row in self.cells()
        ]
        rule = ["---:" if right else "---" for right in self._numeric()]
        return "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *body))

    def _latex(self) -> str:
        escapes = str.maketrans(LATEX)
        head, *body = [" & ".join(cell.translate(escapes) for cell in row) + r" \\" for row in self.cells()]
        alignment = "".join("r" if right else "l" for right in self._numeric())
        lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", head, r"\hline", *body, r"\hline"]
        return "\n".join([*lines, r"\end{tabular}"])


def _words(cell: object) -> str:
    if isinstance(cell, float):
        if abs(cell) >= 0.01 or not cell:
            return f"{cell:.3f}"
        return f"{Decimal(f'{cell:.2g}'):f}" if abs(cell) >= 1e-8 else f"{cell:.2g}"
    return "-" if cell is None else " ".join(str(cell).split())
