"""Reads a provider's error by its fields, and says whether it is temporary, refuses one request, or ends the run.

The wording is looked at only where some provider has no field for the case.
"""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from meta_harness.models.base import Bill, BilledRejection, RateLimited, Transient
from meta_harness.models.rate_limits import rate_limits, retry_after, seconds_until
from meta_harness.records.errors import ProviderDown

CODE_FIELDS = ("type", "code", "status", "error_code", "reason", "limit_source", "quotaId")
NESTED_FIELDS = ("details", "innererror", "metadata", "violations")

# These are matched against the error's codes, in lower case.
SPENT = re.compile(
    r"insufficient_quota|credit_balance|billing_|(spend|usage)_limit|openrouter_(credits|key_limit)|perday"
)
BAD_KEY = re.compile(
    r"authenticat|api_key_invalid|invalid_api_key|expiredtoken|unrecognizedclient|signature.*exception"
)
FORBIDDEN = re.compile(r"permission_(error|denied)|accessdenied")
NO_MODEL = re.compile(r"model_not_found|deploymentnotfound")
TOO_LONG = re.compile(
    r"context_length_exceeded|exceed_context_size|request_too_large|string_above_max_length"
)
STATUS_BY_CODE = {
    429: re.compile(
        r"rate_limit|ramp_limit|slow_down|too_many_requests|resource_exhausted|throttling|servicequota"
    ),
    529: re.compile(r"overloaded|unavailable"),
    400: re.compile(
        rf"invalid_(request|prompt|argument)|validation|policy|content_filter|image|{TOO_LONG.pattern}"
    ),
}
"""What an error inside a reply or a stream would have had as its HTTP status."""

# These are matched against the error's message.
SPENT_WORDS = re.compile(r"credit balance is too low|reached your specified \w*\s?API usage limits", re.I)
SPENT_WORDS_OF_A_LIMIT = re.compile(
    r"insufficient[_ ](quota|credits?|funds|balance)|too many tokens per day|key limit exceeded", re.I
)
BAD_KEY_WORDS = re.compile(r"API key not valid|pass a valid API key|incorrect API key", re.I)
NO_MODEL_WORDS = re.compile(
    r"not a valid model|model identifier is invalid|\bmodel\b.{0,80}(does not exist|not found)", re.I
)
TOO_LONG_WORDS = re.compile(
    r"too (long|large)|context[_ ](length|size|window|limit)|maximum (context|number)", re.I
)
ABOVE_THE_LIMIT_WORDS = re.compile(r"request too large", re.I)


class NotFound(ProviderDown):
    """The server does not know the model, the path, or something that the request refers to."""

    def __init__(self, message: str, summary: str) -> None:
        super().__init__(message)
        self.summary = summary


@dataclass(frozen=True)
class ProviderError:
    """An error in one form, whichever provider wrote it."""

    status: int
    codes: str
    """All that its fields call it, in lower case and separated by spaces."""
    message: str
    wait: float
    headers: Mapping[str, str]

    @staticmethod
    def read(status: int, body: Any, headers: Mapping[str, str]) -> "ProviderError":
        """`status` is 200 for an error inside a reply or a stream."""
        error = _innermost(body)
        parts = list(_parts(error))
        names = [part[name] for part in parts for name in CODE_FIELDS if isinstance(part.get(name), str)]
        names += headers.get("x-amzn-errortype", "").split(":")[:1]
        codes = " ".join(dict.fromkeys(name.lower() for name in names if name not in ("", "error")))
        metadata = error["metadata"] if isinstance(error.get("metadata"), dict) else {}
        said = [
            error.get("message") or error.get("Message") or error.get("detail") or error,
            metadata.get("raw"),
        ]
        # OpenRouter puts the headers of its own limits into the body.
        stated = metadata["headers"] if isinstance(metadata.get("headers"), dict) else {}
        headers = {**{name.lower(): str(value) for name, value in stated.items()}, **headers}
        waits = [retry_after(headers), *(seconds_until(str(part.get("retryDelay", ""))) for part in parts)]
        status = _status_inside(error, codes) if status == 200 else status
        return ProviderError(status, codes, " ".join(map(str, filter(None, said))), max(waits), headers)

    @property
    def summary(self) -> str:
        return f"HTTP {self.status}: {self.message[:500]}" + (f" ({self.codes[:200]})" if self.codes else "")

    def as_failure(self, host: str, bill: Bill | None = None) -> Exception:
        """Return the Transient, Rejected or ProviderDown that the error means."""
        status, summary = self.status, self.summary
        if self._is_out_of_credit():
            return ProviderDown(f"The account at {host} has no credit or quota left. Add some. {summary}")
        if status == 401 or self._matches(BAD_KEY, BAD_KEY_WORDS) or FORBIDDEN.search(self.codes):
            return ProviderDown(f"{host} refused the key. Check it, and what it may use. {summary}")
        if status in (402, 429) or STATUS_BY_CODE[429].search(self.codes):
            return self._over_a_limit(bill)
        if status in (408, 409, 424, 499) or status >= 500:
            return Transient(summary, bill=bill, overloaded=status in (503, 529), retry_after=self.wait)
        # A 403 that does not blame the key comes from moderation or a firewall. The meter checks that others pass.
        if status not in (400, 403, 413, 422, 451) or self._matches(NO_MODEL, NO_MODEL_WORDS):
            return NotFound(
                f"{host} does not know that model. Check its name and base_url. {summary}", summary
            )
        return BilledRejection(
            summary, bill, too_long=status == 413 or self._matches(TOO_LONG, TOO_LONG_WORDS)
        )

    def _matches(self, code: re.Pattern[str], words: re.Pattern[str]) -> bool:
        return bool(code.search(self.codes) or (self.status < 500 and words.search(self.message[:500])))

    def _is_out_of_credit(self) -> bool:
        if self._matches(SPENT, SPENT_WORDS):
            return True
        if self.status == 402:
            return not self.wait and "in_flight" not in self.codes
        return self.status in (403, 429) and bool(SPENT_WORDS_OF_A_LIMIT.search(self.message))

    def _over_a_limit(self, bill: Bill | None) -> Transient:
        if ABOVE_THE_LIMIT_WORDS.search(self.message):
            # This one request needs more than a whole minute allows, so the others need not wait for it.
            return Transient(self.summary, bill=bill)
        limits = rate_limits(self.headers)
        return RateLimited(self.summary, bill=bill, retry_after=self.wait, limits=limits)


def _innermost(body: Any) -> dict[str, Any]:
    """Return the error's own object. Gemini wraps it in a list, and some servers send bare text."""
    if isinstance(body, str):
        with suppress(ValueError):
            body = json.loads(body)
    if isinstance(body, list) and body:
        body = body[0]
    if not isinstance(body, dict):
        return {"message": str(body or "no reason was given")}
    inner = body.get("error")
    if isinstance(inner, dict):
        return inner
    return {"message": inner, **body} if inner else body


def _parts(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, list):
        for part in value:
            yield from _parts(part)
    elif isinstance(value, dict):
        yield value
        yield from _parts([value.get(name) for name in NESTED_FIELDS])


def _status_inside(error: dict[str, Any], codes: str) -> int:
    if re.fullmatch(r"[45]\d\d", code := str(error.get("code"))):
        return int(code)
    return next((status for status, pattern in STATUS_BY_CODE.items() if pattern.search(codes)), 500)
