"""The kinds of hosted model: their formats, addresses, credentials and price lists."""

from dataclasses import dataclass

from meta_harness.records.calls import WireFormat
from meta_harness.records.settings import ModelSettings


@dataclass(frozen=True)
class Service:
    """What is known about a kind of hosted model without importing its SDK."""

    formats: tuple[WireFormat, ...]
    """The wire formats that it serves."""
    price_list: str
    """Its name in genai-prices."""
    url_variable: str
    home: str | None = None
    """Its usual address. A cloud has none, as that depends on the region or the resource."""
    secrets: tuple[str, ...] = ()
    """The variables that usually hold its credentials."""
    sign_in: str = ""
    """The credentials that it uses if there is no key."""


SERVICES = {
    "anthropic": Service(
        formats=("messages",),
        price_list="anthropic",
        url_variable="ANTHROPIC_BASE_URL",
        home="https://api.anthropic.com",
        secrets=("ANTHROPIC_API_KEY",),
    ),
    "openai": Service(
        formats=("chat", "responses", "embeddings"),
        price_list="openai",
        url_variable="OPENAI_BASE_URL",
        home="https://api.openai.com/v1",
        secrets=("OPENAI_API_KEY",),
    ),
    "gemini": Service(
        formats=("chat",),
        price_list="google",
        url_variable="GEMINI_BASE_URL",
        home="https://generativelanguage.googleapis.com/v1beta/openai",
        secrets=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    ),
    "bedrock": Service(
        formats=("messages",),
        price_list="aws",
        url_variable="ANTHROPIC_BEDROCK_BASE_URL",
        secrets=("AWS_BEARER_TOKEN_BEDROCK", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
        sign_in="your AWS credentials",
    ),
    "vertex": Service(
        formats=("messages",),
        price_list="google",
        url_variable="ANTHROPIC_VERTEX_BASE_URL",
        secrets=("CLOUDSDK_AUTH_ACCESS_TOKEN",),
        sign_in="your Google Cloud credentials",
    ),
    "azure": Service(
        formats=("chat", "responses"),
        price_list="azure",
        url_variable="AZURE_OPENAI_ENDPOINT",
        secrets=("AZURE_OPENAI_API_KEY", "AZURE_CLIENT_SECRET"),
        sign_in="your Microsoft Entra credentials",
    ),
}


def wire_formats(settings: ModelSettings) -> tuple[WireFormat, ...]:
    """Return the formats that a model's provider serves. `local` and plug-ins have none."""
    if settings.kind == "azure" and settings.name.lower().startswith("claude"):
        return ("messages",)
    return SERVICES[settings.kind].formats if settings.kind in SERVICES else ()


def credentials_in_words(settings: ModelSettings, unnamed: str = "") -> str:
    """Say what a call to the model sends to its address. `unnamed` stands for a variable that is not set."""
    sign_in = SERVICES[settings.kind].sign_in if settings.kind in SERVICES else ""
    key = f"the key in {settings.key_env or unnamed or settings.key_variable}"
    return f"{key}, or else {sign_in}" if sign_in else key
