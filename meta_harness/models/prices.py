"""What a call costs: a stated price, or else the one that genai-prices lists."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

import genai_prices

from meta_harness.models.endpoint import address, is_loopback, vertex_region
from meta_harness.models.services import SERVICES
from meta_harness.records.calls import Spend, Usage
from meta_harness.records.settings import ModelSettings

SURCHARGED = {"speed", "service_tier", "inference_geo", "cache_control"}
"""Provider options under which the list price does not hold."""
VERTEX_REGIONAL_FACTOR = 1.1
"""Claude costs this much more at any endpoint of Vertex AI but the global one, which is all that the list has."""


class Prices:
    def __init__(self, settings: ModelSettings) -> None:
        self._stated = settings.price
        self._listing = None if self._stated or SURCHARGED & settings.extra.keys() else _listing(settings)
        self._name = settings.name
        is_regional = settings.kind == "vertex" and vertex_region() != "global"
        self._factor = VERTEX_REGIONAL_FACTOR if is_regional else 1
        self.cost = lru_cache(4096)(self._cost)

    @property
    def known(self) -> bool:
        return bool(self._stated or self._listing)

    def _cost(self, usage: Usage) -> Spend:
        """Price one call. Calls are never added up first, since rates change with the length of the prompt."""
        if price := self._stated:
            read, written = usage.cache_read_tokens, usage.cache_write_tokens
            usd = (
                (usage.input_tokens - read - written) * price.input
                + read * (price.input if price.cache_read is None else price.cache_read)
                + written * (price.input if price.cache_write is None else price.cache_write)
                + usage.output_tokens * price.output
            ) / 1e6
        elif self._listing:
            counts = genai_prices.Usage(**usage.model_dump())
            usd = self._factor * float(
                genai_prices.calc_price(counts, self._name, **self._listing).total_price
            )
        else:
            return Spend(calls=1, tokens=usage.tokens, unpriced=1)
        return Spend(calls=1, tokens=usage.tokens, usd=round(usd, 12))

    def at_most(self, input_tokens: int, output_tokens: int) -> Spend:
        """Return the most that such a call can cost. The whole prompt may be written to the cache."""
        plain = Usage(input_tokens=input_tokens, output_tokens=output_tokens)
        cached = plain.model_copy(update={"cache_write_tokens": input_tokens})
        return max(self.cost(plain), self.cost(cached), key=lambda spend: spend.usd)


def _listing(settings: ModelSettings) -> dict[str, Any] | None:
    """Return the arguments under which genai-prices finds the model, or None if it does not.

    The price goes by the address, since another host sets its own prices. A proxy is taken to pass on the
    provider's prices if it is on this machine, or if the provider is not `openai`, whose format any server may speak.
    """
    url, service = address(settings) or "", SERVICES.get(settings.kind)
    lookups: list[dict[str, Any]] = [{"provider_api_url": url}]
    if is_loopback(url) or (service and settings.kind != "openai"):
        lookups.append({"provider_id": service.price_list if service else settings.kind})
    for lookup in lookups:
        with suppress(LookupError):
            genai_prices.calc_price(genai_prices.Usage(input_tokens=1), settings.name, **lookup)
            return lookup
    return None
