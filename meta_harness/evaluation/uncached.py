"""Works out what an item's calls would have cost if the provider had cached nothing.

Whether a call finds its prompt in a provider's cache depends on which calls came just before it, those of other
candidates included. A sweep that compares costs therefore counts them without the cache.
"""

from functools import lru_cache

from meta_harness.models.clients import ModelClient
from meta_harness.models.prices import Prices
from meta_harness.models.recorder import CallRecorder
from meta_harness.records.calls import Reply, Request, Spend, Usage
from meta_harness.records.settings import ModelSettings


class UncachedRecorder(CallRecorder):
    """`used` stays what the provider charged. `used_by_model` is without the cache."""

    cache_discount = 0.0

    async def call(self, client: ModelClient, request: Request, branch: str = "") -> Reply:
        reply = await super().call(client, request, branch)
        usage = reply.usage
        if usage.cache_read_tokens or usage.cache_write_tokens:
            prices = _prices(client.settings.model_dump_json())
            plain = Usage(input_tokens=usage.input_tokens, output_tokens=usage.output_tokens)
            discount = round(prices.cost(plain).usd - prices.cost(usage).usd, 12)
            self.cache_discount = round(self.cache_discount + discount, 12)
            self.used_by_model[client.settings.name] += Spend(usd=discount)
        return reply


@lru_cache(32)
def _prices(settings: str) -> Prices:
    return Prices(ModelSettings.model_validate_json(settings))
