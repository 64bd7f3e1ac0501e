"""Carries values between the tests and the answer as JSON, so that reading one never runs the sender's code.

Plain data is copied, and arrives as the built-in type even if the sender had a subclass that equals everything.
Any other object stays where it is, and the other side gets a number for it.
"""

import json
import os
import sys
from abc import ABC, abstractmethod
from collections import Counter, OrderedDict, deque
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from operator import itemgetter
from typing import Any

_MAPPINGS: dict[str, Any] = {"Counter": Counter, "OrderedDict": OrderedDict, "dict": dict}
_COLLECTIONS: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset, deque)}
_AS_TEXT: dict[str, tuple[Any, Callable[[Any], str], Callable[[str], Any]]] = {
    "int": (int, hex, lambda text: int(text, 16)),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "bytearray": (bytearray, bytearray.hex, bytearray.fromhex),
    "complex": (complex, complex.__repr__, complex),
    "Decimal": (Decimal, Decimal.__str__, Decimal),
    "Fraction": (Fraction, Fraction.__str__, Fraction),
    "datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
    "date": (date, date.isoformat, date.fromisoformat),
    "time": (time, time.isoformat, time.fromisoformat),
}
_AS_PARTS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "range": (range, ("start", "stop", "step")),
    "slice": (slice, ("start", "stop", "step")),
    "timedelta": (timedelta, ("days", "seconds", "microseconds")),
}
_TYPES = {
    kind.__name__: kind for kind in (bool, int, float, complex, str, bytes, list, tuple, set, dict, object)
}


class ValuePipe(ABC):
    """One side's end of the pipes."""

    def __init__(self, reading: str, writing: str) -> None:
        self._reading = os.fdopen(int(reading), "rb")
        self._writing = os.fdopen(int(writing), "wb")
        self._own: dict[int, Any] = {}
        """The objects of this side that the other has a number for."""
        self._numbers: dict[int, int] = {}

    def send(self, *message: Any) -> None:
        self._writing.write(json.dumps(message).encode() + b"\n")
        self._writing.flush()

    def receive(self) -> list[Any]:
        if not (line := self._reading.readline()):
            raise EOFError
        return list(json.loads(line))

    def reference(self, value: Any) -> Any:
        """Encode an object that is not plain data."""
        number = self._numbers.setdefault(id(value), len(self._numbers))
        self._own[number] = value
        return ["mine", number]

    @abstractmethod
    def stand_in(self, number: int, *details: Any) -> Any:
        """Return what stands for an object of the other side."""

    def encode(self, value: Any) -> Any:
        if (
            value is None
            or isinstance(value, bool | float | str)
            or (type(value) is int and abs(value) < 2**63)
        ):
            return value
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return ["namedtuple", list(value._fields), [self.encode(part) for part in value]]
        for name, kind in _COLLECTIONS.items():
            if isinstance(value, kind):
                return [name, [self.encode(part) for part in value]]
        for name, kind in _MAPPINGS.items():
            if isinstance(value, kind):
                return [name, [[self.encode(key), self.encode(part)] for key, part in value.items()]]
        return self._encode_rarer(value)

    def _encode_rarer(self, value: Any) -> Any:
        for name, (kind, write, _) in _AS_TEXT.items():
            if isinstance(value, kind):
                return [name, write(value)]
        for name, (kind, parts) in _AS_PARTS.items():
            if isinstance(value, kind):
                return [name, [self.encode(getattr(value, part)) for part in parts]]
        if any(value is kind for kind in _TYPES.values()):
            return ["type", value.__name__]
        if (numpy := sys.modules.get("numpy")) and isinstance(value, numpy.ndarray | numpy.generic):
            parts = self.encode(value.tolist())
            return (
                ["ndarray", parts, value.dtype.str, value.shape]
                if isinstance(value, numpy.ndarray)
                else parts
            )
        return self.reference(value)

    def decode(self, encoded: Any) -> Any:
        if not isinstance(encoded, list):
            return encoded if not isinstance(encoded, dict) else None
        name, content, *more = encoded
        if name in _COLLECTIONS:
            return _COLLECTIONS[name](map(self.decode, content))
        if name in _MAPPINGS:
            return _MAPPINGS[name]({self.decode(key): self.decode(part) for key, part in content})
        if name in _AS_TEXT:
            return _AS_TEXT[name][2](content)
        if name in _AS_PARTS:
            return _AS_PARTS[name][0](*map(self.decode, content))
        return self._decode_rarer(name, content, more)

    def _decode_rarer(self, name: str, content: Any, more: list[Any]) -> Any:
        if name == "namedtuple":
            fields = {
                field: property(itemgetter(place)) for place, field in enumerate(content) if field[0] != "_"
            }
            return type("Tuple", (tuple,), fields)(map(self.decode, more[0]))
        if name == "ndarray":
            import numpy

            return numpy.array(self.decode(content), dtype=str(more[0])).reshape(more[1])
        if name == "type":
            return _TYPES[content]
        return self._own[content] if name == "yours" else self.stand_in(content, *more)
