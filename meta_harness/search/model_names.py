"""Finds the names of models in a harness's source, so that one that the sweep lacks is found before it runs."""

import ast
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress

from meta_harness.archive.reader import Archive
from meta_harness.records.base import Files

SDK_METHODS = ("create", "stream", "parse")
PROMPT_ARGUMENTS = {"messages", "input"}


def is_in_starting_code(archive: Archive, name: str) -> bool:
    """A starting harness may name a model on a path that none of its items has taken yet."""
    whole_name = re.compile(rb"(?<![\w./-])%s(?![\w/-]|\.\w)" % re.escape(name.encode(errors="replace")))
    starting = archive.starting_harnesses()
    looks_like_a_model = any(letter.isdigit() for letter in name)
    return looks_like_a_model and any(
        whole_name.search(text) for files in starting for text in files.values()
    )


def missing_model(archive: Archive, files: Files) -> str | None:
    """Say which model the code asks for in so many words, if the sweep lacks it. Other names show when it runs."""
    manifest = archive.manifest
    if manifest.named_models is None:
        return None
    known = {"", *manifest.named_models, *(model.name for model in manifest.settings.all_models().values())}
    for method, name in _named_in_calls(files):
        is_known = (
            name in manifest.settings.models if method == "model" else is_in_starting_code(archive, name)
        )
        if not is_known and name not in known:
            return f"it asks for the model {name[:100]!r}, which the sweep does not have"
    return None


def _named_in_calls(files: Files) -> Iterator[tuple[str, str]]:
    """Yield the method and the model of each call of `ctx.model`, or of an SDK, that spells the name out."""
    for source in (text for path, text in files.items() if path.endswith(".py") and b"model" in text):
        with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
            for call in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)):
                arguments = {keyword.arg: keyword.value for keyword in call.keywords}
                method, named = getattr(call.func, "attr", ""), arguments.get("model")
                is_sdk = method in SDK_METHODS and PROMPT_ARGUMENTS & arguments.keys()
                if (is_sdk or method == "model") and isinstance(named, ast.Constant) and named.value:
                    yield method, str(named.value)
