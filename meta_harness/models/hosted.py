"""`HostedProvider`, which is what the providers of hosted models share, and the body of a gateway request."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import httpx2

from meta_harness.models.base import Bill, Transient, import_in_background
from meta_harness.models.endpoint import endpoint
from meta_harness.models.failures import ProviderError
from meta_harness.models.images import filled, with_image_parts
from meta_harness.models.rate_limits import rate_limits
from meta_harness.records.base import Json
from meta_harness.records.calls import Reply, Request, Wire
from meta_harness.records.errors import InputError, ProviderDown
from meta_harness.records.settings import ModelSettings

NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)
UNREADABLE = (LookupError, TypeError, ValueError, AttributeError, OverflowError)
LENGTH_FIELD = {"messages": "max_tokens", "chat": "max_tokens", "responses": "max_output_tokens"}
EFFORT_FIELD = {"messages": "output_config", "responses": "reasoning"}
SECRET_HEADERS = ("authorization", "x-amz-security-token")
CACHE_MARKS = ("cache_control", "prompt_cache_breakpoint")


class HostedProvider(ABC):
    """Posts bodies through a maker's SDK, and turns all that can go wrong into Transient, Rejected or ProviderDown."""

    sdk: str
    """The module of the SDK. Both have clients and errors of one shape."""
    sign_in_advice = ""
    """What to do if a cloud's credentials cannot be found."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._endpoint = endpoint(settings)

    @abstractmethod
    def _connect(self, **options: Any) -> Any:
        """Build the SDK's asynchronous client, with these options."""

    def _sign_in_errors(self) -> tuple[type[Exception], ...]:
        """Return what a cloud's libraries raise when they cannot get credentials."""
        return ()

    def warm_up(self) -> None:
        import_in_background(self.sdk)

    async def close(self) -> None:
        if "_client" in self.__dict__:
            await self._client.close()

    @cached_property
    def _client(self) -> Any:
        return self._connect(max_retries=0, timeout=self._settings.timeout)

    async def _post(self, path: str, body: Json, headers: dict[str, str]) -> tuple[Json, Mapping[str, str]]:
        """Return the provider's JSON and its headers."""
        with self._classifying_errors():
            response = await self._client.post(
                path, body=body, cast_to=httpx2.Response, options={"headers": headers}
            )
        with suppress(ValueError):
            parsed = json.loads(response.content, parse_constant=str)
            if isinstance(parsed, dict):
                return parsed, response.headers
        raise Transient(
            f"the reply is not the provider's JSON: {self._redacted(response.text)[:200]!r}", billed=True
        )

    def _read(
        self,
        response: Json,
        headers: Mapping[str, str],
        read_reply: Callable[[Json], Reply],
        read_bill: Callable[[Json], Bill | None],
    ) -> Reply:
        """Raise the error that a response with status 200 may hold. One that cannot be read is tried again."""
        bill = None
        try:
            bill = read_bill(response)
            if error := response.get("error") or (response.get("choices") or [{}])[0].get("error"):
                raise self._failure(200, {"error": error}, headers, bill)
            reply = read_reply(response)
        except UNREADABLE:
            shown = self._redacted(str(response))[:300]
            raise Transient(f"the reply cannot be read: {shown}", billed=True, bill=bill) from None
        counted = {"usage": bill.usage, "stated_usd": bill.stated_usd} if bill else {}
        return reply.model_copy(update={**counted, "rate_limits": rate_limits(headers)})

    @contextmanager
    def _classifying_errors(self, bill: Callable[[], Bill | None] = lambda: None) -> Iterator[None]:
        """`bill` returns what a stream has used, should it end in an error."""
        sdk = import_module(self.sdk)
        try:
            yield
        except sdk.APIStatusError as error:
            body = error.body if error.status_code == 200 else error.response.text
            # An error may quote the request, and a cloud's client may have signed that with a token of its own.
            sent_secrets = [
                error.request.headers.get(name, "").removeprefix("Bearer ") for name in SECRET_HEADERS
            ]
            raise self._failure(
                error.status_code, body, error.response.headers, bill(), *sent_secrets
            ) from None
        except (sdk.APIError, httpx2.HTTPError) as error:
            detail = self._redacted(str(error.__cause__ or "") or str(error) or type(error).__name__)
            sent = not isinstance(error.__cause__, NEVER_SENT + self._sign_in_errors())
            raise Transient(f"no whole reply from the provider: {detail[:500]}", billed=sent) from None
        except self._sign_in_errors() as error:
            why = self._redacted(str(error)).partition("\n")[0][:300]
            raise ProviderDown(
                f"{self._settings.kind} cannot sign in. {self.sign_in_advice} ({why})"
            ) from None

    def _failure(
        self, status: int, body: object, headers: Mapping[str, str], bill: Bill | None, *secrets: str
    ) -> Exception:
        error = ProviderError.read(status, body, headers)
        host = self._client.base_url.netloc.decode()
        return replace(error, message=self._redacted(error.message, *secrets)).as_failure(host, bill)

    def _redacted(self, text: str, *secrets: str) -> str:
        for secret in (self._endpoint.key, *secrets):
            if len(secret) > 8:  # A shorter one is a placeholder, and may be an ordinary word.
                text = text.replace(secret, "[key]")
        return text


def require_installed(module: str, package: str, kind: str, or_else: str = "") -> None:
    with suppress(ModuleNotFoundError):
        if find_spec(module):
            return
    raise InputError(
        f"The provider {kind} needs `pip install '{package}'`, which is the extra `{kind}`{or_else}."
    )


def gateway_body(request: Request, wire: Wire, settings: ModelSettings) -> Json:
    """Return the body that a gateway client wrote, under the sweep's own model and settings.

    The length and the temperature are the request's, which the meter has reserved for and recorded.
    """
    body: Json = {**wire.body, "model": settings.name}
    if wire.format == "embeddings":
        return {**body, "encoding_format": "float", **settings.extra}
    if request.images:
        body = with_image_parts(body, lambda reference: filled(reference, request.images))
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
    if wire.format != "messages":
        body = with_cache_marks(body, _without_lifetime)
    return {**body, **settings.extra}


def _without_lifetime(mark: Any) -> Any:
    """A cache that lasts longer costs more than the meter reserves or counts."""
    return {name: value for name, value in mark.items() if name != "ttl"} if isinstance(mark, dict) else mark


def with_cache_marks(value: Any, change: Callable[[Any], Any]) -> Any:
    """Return a copy of a body in one of OpenAI's formats with each cache mark changed. None removes a mark."""
    if isinstance(value, list):
        return [with_cache_marks(part, change) for part in value]
    if not isinstance(value, dict):
        return value
    changed = {}
    for name, part in value.items():
        if name in ("messages", "input", "content", "output", "tools"):
            changed[name] = with_cache_marks(part, change)
        elif name not in CACHE_MARKS:
            changed[name] = part
        elif (mark := change(part)) is not None:
            changed[name] = mark
    return changed
