"""Renders the HTML around the documents: styles, scripts, and a policy that lets nothing else run or load."""

import base64
import gzip
import hashlib
from collections.abc import Mapping, Sequence
from importlib.resources import files

import jinja2

HERE = files(__package__)


def packed(content: bytes) -> str:
    """The browser skips over this at start-up, and unpacks it only when a view needs it."""
    return base64.b64encode(gzip.compress(content, compresslevel=6, mtime=0)).decode()


def _joined(folder: str, suffix: str) -> str:
    """One offline file cannot import modules, so the scripts share a scope and start once all are read."""
    parts = sorted((part for part in (HERE / folder).iterdir() if part.name.endswith(suffix)), key=str)
    return "\n".join(part.read_text("utf-8") for part in parts)


def _hash_source(script: bytes) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script).digest()).decode()}'"


def render(title: str, documents: Mapping[str, str] | None, plain: Sequence[str] = ()) -> bytes:
    """Without `documents`, the page asks its server for them. `plain` shows where scripts do not run."""
    script = f'"use strict";\n{_joined("scripts", ".js")}\nstart();\n'
    policy = [
        "default-src 'none'",
        f"script-src {_hash_source(script.encode())}",
        "style-src 'unsafe-inline'",
        "img-src data:",
        "base-uri 'none'",
        "form-action 'none'",
    ]
    if documents is None:
        policy.append("connect-src 'self'")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    page = environment.from_string((HERE / "page.html.j2").read_text("utf-8")).render(
        title=title,
        policy="; ".join(policy),
        style=_joined("styles", ".css"),
        script=script,
        live=documents is None,
        documents=documents or {},
        plain=plain,
    )
    return page.encode(errors="backslashreplace")
