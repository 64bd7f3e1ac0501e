"""Finds a hosted model's address and API key, in its settings, the environment or a `.env` file."""

import ipaddress
import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from dotenv import dotenv_values, find_dotenv

from meta_harness.models.services import SERVICES
from meta_harness.records.errors import InputError
from meta_harness.records.settings import ModelSettings

NO_KEY = "no-key-needed"


@dataclass(frozen=True)
class Endpoint:
    url: str
    key: str = field(repr=False)


def variable(name: str) -> str | None:
    """Read a variable from the environment, or else from the nearest `.env`, which is never loaded into it."""
    return os.environ.get(name) or dotenv_values(find_dotenv(usecwd=True)).get(name)


def vertex_region() -> str:
    return variable("CLOUD_ML_REGION") or variable("GOOGLE_CLOUD_LOCATION") or "global"


def address(settings: ModelSettings) -> str | None:
    if service := SERVICES.get(settings.kind):
        return settings.base_url or variable(service.url_variable) or service.home
    return settings.base_url or variable(f"{settings.kind.upper()}_BASE_URL")


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def endpoint(settings: ModelSettings) -> Endpoint:
    """For a cloud, an empty address or key is left to the cloud's own client to find."""
    service = SERVICES.get(settings.kind)
    url = address(settings) or ""
    key_env = settings.key_variable
    is_cloud = bool(service and service.sign_in)
    is_web_address = urlsplit(url).scheme in ("http", "https") and urlsplit(url).hostname
    if not is_web_address and (url or not is_cloud):
        raise InputError(f"{url!r} is not a web address. Write it like http://127.0.0.1:8000/v1.")
    names = service.secrets if service and not is_cloud and not settings.key_env else (key_env,)
    keys = ((variable(name) or "").strip() for name in names)
    key = next(filter(None, keys), "")
    if is_cloud:
        return Endpoint(url, key)
    if not key and not is_loopback(url):
        raise InputError(
            f"{settings.name} needs a key: set {key_env} in the environment or in a .env file.\n"
            "Without a key, score with model=local, or with model=openai model.base_url=URL for a server "
            "of your own, and propose with proposer=knobs or proposer=external."
        )
    return Endpoint(url, key or NO_KEY)
