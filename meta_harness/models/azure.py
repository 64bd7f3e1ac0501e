"""The provider `azure`: a deployment on Azure OpenAI or Microsoft Foundry, with a key or Microsoft Entra ID."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from meta_harness.models.anthropic import Anthropic
from meta_harness.models.hosted import HostedProvider, require_installed
from meta_harness.models.openai import OpenAI
from meta_harness.models.services import wire_formats
from meta_harness.records.calls import Reply, Request
from meta_harness.records.errors import InputError
from meta_harness.records.settings import ModelSettings

SCOPE = "https://cognitiveservices.azure.com/.default"


class Azure:
    """A deployment whose name starts with `claude` takes Anthropic's client, and any other takes OpenAI's."""

    def __init__(self, settings: ModelSettings) -> None:
        is_claude = "messages" in wire_formats(settings)
        self._deployment = ClaudeDeployment(settings) if is_claude else OpenAIDeployment(settings)

    def warm_up(self) -> None:
        self._deployment.warm_up()

    async def complete(self, request: Request, seed: int) -> Reply:
        return await self._deployment.complete(request, seed)

    async def close(self) -> None:
        await self._deployment.close()


class Deployment(HostedProvider):
    sign_in_advice = "Set AZURE_OPENAI_API_KEY, or run `az login`."

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        if not self._endpoint.url:
            raise InputError(
                "The provider azure needs your resource's address, such as https://NAME.openai.azure.com: "
                "set AZURE_OPENAI_ENDPOINT or base_url."
            )
        if not self._endpoint.key:
            require_installed(
                "azure.identity", "azure-identity", "azure", f", or a key in {settings.key_variable}"
            )

    def _url(self, path: str) -> str:
        """The user may have given the resource's address with or without the path of an API."""
        url = self._endpoint.url.rstrip("/")
        for ending in ("/v1", "/openai", "/anthropic"):
            url = url.removesuffix(ending)
        return url + path

    def _entra_tokens(self) -> Callable[[], Awaitable[str]]:
        from azure.identity import DefaultAzureCredential, get_bearer_token_provider

        # Without a handler, Python prints its warnings, which repeat for each call what our error says once.
        logging.getLogger("azure.identity").addHandler(logging.NullHandler())
        return partial(asyncio.to_thread, get_bearer_token_provider(DefaultAzureCredential(), SCOPE))

    def _sign_in_errors(self) -> tuple[type[Exception], ...]:
        if self._endpoint.key:
            return ()
        from azure.core.exceptions import AzureError

        return AzureError, ValueError


class OpenAIDeployment(Deployment, OpenAI):
    def _connect(self, **options: Any) -> Any:
        import openai

        key = self._endpoint.key or self._entra_tokens()
        return openai.AsyncOpenAI(api_key=key, base_url=self._url("/openai/v1"), **options)


class ClaudeDeployment(Deployment, Anthropic):
    def _connect(self, **options: Any) -> Any:
        import anthropic

        if self._endpoint.key:
            options["api_key"] = self._endpoint.key
        else:
            options["azure_ad_token_provider"] = self._entra_tokens()
        return anthropic.AsyncAnthropicFoundry(base_url=self._url("/anthropic"), **options)
