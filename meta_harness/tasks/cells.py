"""A cell of a data file, as text and as JSON."""

import json
import math
from decimal import Decimal

from pydantic import JsonValue


class NumberCell(str):
    """The text of a workbook's cell that holds a number. Its point is a decimal point in every locale."""


def cell_text(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool | list | dict):
        return json.dumps(cell_json(value), ensure_ascii=False)
    return format(value, "f") if isinstance(value, Decimal) else str(value)


def cell_json(value: object) -> JsonValue:
    """The cell as strict JSON, which has no dates, bytes or NaN."""
    match value:
        case None | bool() | int():
            return value
        case str():
            return str(value)
        case float():
            return float(value) if math.isfinite(value) else cell_text(value) or None
        case list() | tuple():
            return [cell_json(part) for part in value]
        case dict():
            return {str(key): cell_json(part) for key, part in value.items()}
        case bytes():
            return f"({len(value)} bytes)"
        case _:
            return cell_text(value)
