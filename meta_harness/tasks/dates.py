"""Reads the column that `order_by:` names, as numbers that sort from the earliest row to the latest."""

import math
import re
import warnings
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NoReturn

from meta_harness.records.errors import InputError
from meta_harness.tasks.formats.table import empty_cell
from meta_harness.tasks.unplaced import AnyItem

_DAY_AND_MONTH = re.compile(r"(\d{1,2})[-/. ](\d{1,2})[-/. ]\d{4}(?!\d)")
_GIVE_THE_FORMAT = "Give its format with `init --date-format`, or with `date_format:` in task.yaml"


class Dates:
    """Call it with an item to get that item's time. A column of numbers, such as years, is taken as it is."""

    def __init__(self, items: Sequence[AnyItem], column: str, date_format: str | None) -> None:
        self._column = column
        self._sources = {self.text(item): item.source for item in reversed(items)}
        """The first row that has each text."""
        if "" in self._sources:
            raise empty_cell(self._sources[""], column)
        texts = list(self._sources)[::-1]
        if date_format:
            self._times = {text: self._formatted(text, date_format) for text in texts}
        elif all(map(_is_number, texts)):
            self._refuse_joined_days_and_months(texts)
            self._times = {text: float(text) for text in texts}
        else:
            day_first = self._is_day_first(texts)
            self._times = {text: self._parsed(text, day_first) for text in texts}
        if len(items) > 1 and len(set(self._times.values())) == 1:
            raise InputError(f"Every row has the same {column!r}, so that column cannot order the splits.")

    def __call__(self, item: AnyItem) -> float:
        return self._times[self.text(item)]

    def text(self, item: AnyItem) -> str:
        cell = item.row.get(self._column)
        return "" if cell is None else str(cell).strip()

    def _refuse(self, text: str, why: str) -> NoReturn:
        raise InputError(f"{self._sources[text]}: {self._column!r} is {text[:60]!r}, {why}")

    def _formatted(self, text: str, date_format: str) -> float:
        try:
            return _seconds(datetime.strptime(text, date_format))
        except (ValueError, re.error):
            self._refuse(text, f"which does not fit the date format {date_format!r}. Correct one of them.")

    def _refuse_joined_days_and_months(self, texts: Sequence[str]) -> None:
        """As numbers, 01032024 and 14022024 would sort by their day."""
        if all(re.fullmatch(r"[0-3]?\d[0-3]\d(?:19|20)\d\d", text) for text in texts):
            self._refuse(texts[0], f"a date that ends in its year. {_GIVE_THE_FORMAT}, such as %d%m%Y.")

    def _is_day_first(self, texts: Sequence[str]) -> bool:
        """Dates such as 03/04/2024 are read only if another row shows which of the two numbers is the day."""
        pairs = {text: (int(m[1]), int(m[2])) for text in texts if (m := _DAY_AND_MONTH.match(text))}
        day_first = next((text for text, (first, _) in pairs.items() if first > 12), None)
        month_first = next((text for text, (_, second) in pairs.items() if second > 12), None)
        if day_first and month_first:
            other = f"{self._sources[month_first]} has {month_first!r}"
            self._refuse(day_first, f"with the day first, but {other}. Write all dates in one way.")
        doubtful = next((text for text, (first, second) in pairs.items() if first != second), None)
        if doubtful and not (day_first or month_first):
            mark = doubtful.lstrip("0123456789")[0]
            rest = " %H:%M:%S"[: 3 * (doubtful.count(":") + 1)] if ":" in doubtful else ""
            self._refuse(
                doubtful,
                f"and no row shows whether the day or the month comes first. {_GIVE_THE_FORMAT}: "
                f"'%d{mark}%m{mark}%Y{rest}' or '%m{mark}%d{mark}%Y{rest}'.",
            )
        return bool(day_first)

    def _parsed(self, text: str, day_first: bool) -> float:
        from dateutil import parser

        try:
            return _seconds(datetime.fromisoformat(text))
        except ValueError:
            pass
        if not re.search(r"(?<![\d+:])\d{4}(?!\d)", text):
            self._refuse(
                text, f"not a date with a year of four digits. {_GIVE_THE_FORMAT}, such as %d/%m/%y."
            )
        try:
            # The parser only warns of a time zone that it does not know, and would then drop it.
            with warnings.catch_warnings(action="error"):
                day_first = day_first and bool(_DAY_AND_MONTH.match(text))
                return _seconds(parser.parse(text, default=datetime(2000, 1, 1), dayfirst=day_first))
        except (ValueError, OverflowError, Warning):
            self._refuse(text, f"which cannot be read as a date. {_GIVE_THE_FORMAT}, such as '%d %B %Y'.")


def _is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def _seconds(moment: datetime) -> float:
    """A time without a zone counts as UTC, so that the splits are the same on every machine."""
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
