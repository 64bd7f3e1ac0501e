"""What the providers of hosted models share: a gateway request's body, and the reading of replies and errors."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import httpx2

from meta_harness.models.base import Transient
from meta_harness.models.endpoint import Endpoint
from meta_harness.records.base import Json
from meta_harness.records.calls import Request, Wire
from meta_harness.records.errors import ProviderDown, Rejected
from meta_harness.records.settings import ModelSettings

NO_CREDIT = re.compile(
    r"credit balance|insufficient[_ ](quota|credits?|funds)|billing_(error|hard_limit)|usage limits?", re.I
)
NO_MODEL = re.compile(r"model_not_found|not a valid model|model.{0,80}(does not exist|not found)", re.I)
TOO_LONG = re.compile(
    r"too (long|large)|context[_ ](length|size|window|limit)|maximum (context|number)", re.I
)
NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)
LENGTH_FIELD = {"messages": "max_tokens", "chat": "max_tokens", "responses": "max_output_tokens"}
EFFORT_FIELD = {"messages": "output_config", "responses": "reasoning"}


def gateway_body(request: Request, wire: Wire, settings: ModelSettings) -> Json:
    """Return the body that a gateway client wrote, under the sweep's own model and settings.

    The length and the temperature are the request's, which the meter has reserved for and recorded.
    """
    body: Json = {**wire.body, "model": settings.name}
    if wire.format == "embeddings":
        return {**body, "encoding_format": "float", **settings.extra}
    body[LENGTH_FIELD[wire.format]] = request.max_tokens
    if request.temperature is not None:
        body["temperature"] = request.temperature
    if settings.effort and wire.format == "chat":
        body.setdefault("reasoning_effort", settings.effort)
    elif settings.effort:
        field = EFFORT_FIELD[wire.format]
        body[field] = {"effort": settings.effort, **body.get(field, {})}
    if wire.format == "responses":
        body["store"] = False  # The provider must keep nothing that a later request could refer to.
    return {**body, **settings.extra}


def strict_json(response: object) -> Json:
    """Return a response with NaN and Infinity as text. Raises Transient for a non-object, such as a proxy's page."""
    if not isinstance(response, dict):
        raise Transient(f"the reply is not the provider's JSON: {str(response)[:200]!r}", billed=True)
    strict: Json = json.loads(json.dumps(response), parse_constant=str)
    return strict


@contextmanager
def classifying_errors(sdk_error: type[Exception], endpoint: Endpoint) -> Iterator[None]:
    """Turn a failed HTTP call into Transient, Rejected or ProviderDown. Both SDKs raise errors of one shape."""
    try:
        yield
    except (sdk_error, httpx2.HTTPError, json.JSONDecodeError, UnicodeDecodeError) as error:
        raise _classify(error, endpoint) from None


def _classify(error: Any, endpoint: Endpoint) -> Exception:
    host = httpx2.URL(endpoint.url).netloc.decode()
    status = getattr(error, "status_code", 200)
    detail = str(error.__cause__ or "") or str(error) or type(error).__name__
    if len(endpoint.key) > 8:  # A shorter one is a placeholder, and may be an ordinary word.
        detail = detail.replace(endpoint.key, "[key]")
    if status == 200:
        sent = not isinstance(error.__cause__, NEVER_SENT)
        return Transient(f"no whole reply from the provider: {detail[:500]}", billed=sent)
    summary = f"HTTP {status}: {detail[:500]}"
    if status == 402 or NO_CREDIT.search(detail):
        return ProviderDown(f"The account at {host} has no credit left. Add some. {summary}")
    if status in (401, 403):
        return ProviderDown(f"{host} refused the key. Check it. {summary}")
    if status in (408, 409, 429, 499) or status >= 500:
        return Transient(
            summary, overloaded=status in (429, 503, 529), retry_after=_retry_after(error.response)
        )
    if status not in (400, 413, 422) or NO_MODEL.search(detail):
        return ProviderDown(
            f"{host} does not know that model. Check model.name and model.base_url. {summary}"
        )
    return Rejected(summary, too_long=status == 413 or bool(TOO_LONG.search(detail)))


def _retry_after(response: httpx2.Response) -> float:
    with suppress(ValueError):
        return max(0.0, float(response.headers.get("retry-after", 0)))
    return 0.0
