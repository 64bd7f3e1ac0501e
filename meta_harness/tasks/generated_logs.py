"""Generates the rows of the bundled task `logs`: a day of an imaginary site's logs, and a question on it."""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import TypeVar

from meta_harness.tasks.formats.table import DataTable

T = TypeVar("T")
ROWS = 120
SERVICES = ("auth", "billing", "cart", "catalog", "gateway", "mailer", "search", "shipping")
MESSAGES = {
    "INFO": ("request served", "cache refreshed", "session opened", "recovered from an earlier ERROR"),
    "WARN": ("slow reply", "retrying", "queue is growing"),
    "ERROR": ("upstream timed out", "database locked", "disk full", "bad response"),
}


@dataclass(frozen=True, order=True)
class LogLine:
    second: int
    service: str
    level: str
    user: str
    request: str
    ms: int
    message: str

    @property
    def hour(self) -> int:
        return self.second // 3600

    def text(self, day: date) -> str:
        time = f"{self.hour:02}:{self.second // 60 % 60:02}:{self.second % 60:02}"
        return (
            f"{day}T{time} {self.level} user={self.user} request={self.request} ms={self.ms} {self.message}\n"
        )


Question = tuple[str, object]
"""A question's text and its answer. The answer is None if these logs have no single right one."""


def _most_common(values: Iterable[T]) -> T | None:
    top = Counter(values).most_common(2)
    return top[0][0] if top and (len(top) == 1 or top[0][1] > top[1][1]) else None


def _errors(lines: Sequence[LogLine]) -> list[LogLine]:
    return [line for line in lines if line.level == "ERROR"]


def _worst_hour(lines: Sequence[LogLine]) -> Question:
    hour = _most_common(line.hour for line in _errors(lines))
    question = "Which hour had the most errors, over all services? Answer with two digits, from 00 to 23."
    return question, None if hour is None else f"{hour:02}"


def _worst_service(lines: Sequence[LogLine]) -> Question:
    late = (line.service for line in _errors(lines) if line.hour >= 12)
    return "Which service logged the most errors from 12:00 on? Answer with its name.", _most_common(late)


def _warnings_of_worst(lines: Sequence[LogLine]) -> Question:
    service = _most_common(line.service for line in _errors(lines))
    count = sum(line.service == service and line.level == "WARN" for line in lines)
    question = "How many warnings did the service with the most errors log? Answer with a number."
    return question, count if service else None


def _errors_of_first_user(lines: Sequence[LogLine]) -> Question:
    errors = _errors(lines)
    question = "How many errors in all did the user who met the day's first error meet? Answer with a number."
    return question, sum(line.user == errors[0].user for line in errors)


def _slowest_request(lines: Sequence[LogLine]) -> Question:
    user = _most_common(line.user for line in _errors(lines))
    slowest = max((line for line in lines if line.user == user), key=lambda line: line.ms, default=None)
    question = "Which was the slowest request of the user with the most errors? Answer with its id."
    return question, slowest.request if slowest else None


QUESTIONS: tuple[Callable[[Sequence[LogLine]], Question], ...] = (
    _worst_hour,
    _worst_service,
    _warnings_of_worst,
    _errors_of_first_user,
    _slowest_request,
)


def _log_lines(rng: random.Random) -> list[LogLine]:
    """Times, ids and durations are all distinct, so that first and slowest mean one line."""
    services, count = rng.sample(SERVICES, 4), rng.randrange(240, 360)
    users = [f"u{number}" for number in rng.sample(range(100, 1000), 12)]
    incident = rng.randrange(24)
    seconds, requests, durations = (rng.sample(range(top), count) for top in (86_400, 16**5, 5000))
    lines = []
    for second, request, ms in zip(seconds, requests, durations, strict=True):
        [level] = rng.choices(list(MESSAGES), (72, 16, 60 if second // 3600 == incident else 12))
        who = (rng.choice(services), level, rng.choice(users), f"r{request:05x}")
        lines.append(LogLine(second, *who, ms + 1, rng.choice(MESSAGES[level])))
    return sorted(lines)


def generate(seed: int) -> DataTable:
    table, rng = DataTable(), random.Random(seed)
    for number in range(ROWS):
        day, answer = date(2025, 1, 1) + timedelta(number), None
        while answer is None:
            lines = _log_lines(rng)
            question, answer = QUESTIONS[number % len(QUESTIONS)](lines)
        files: dict[str, str] = {}
        for line in lines:
            # Each log is rotated at noon, so one service's day is in two files.
            name = f"{line.service}.log{'.1' if line.hour < 12 else ''}"
            files[name] = files.get(name, "") + line.text(day)
        cells = {
            "question": f"These are the logs of {day}. {question}",
            "answer": str(answer),
            "files": files,
        }
        table.add(dict(cells), f"generated logs, row {number + 1}")
    return table
