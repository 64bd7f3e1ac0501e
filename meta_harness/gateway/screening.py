"""What the formats share in checking and reading a request. Whatever is not known to be metered is refused."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from meta_harness.records.base import Json, to_json
from meta_harness.records.calls import ToolSpec

VOLATILE = frozenset(
    {"metadata", "client_metadata", "user", "safety_identifier"}
    | {"cache_control", "prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"}
)
"""These fields are sent on, but they do not decide the reply, so they are in no call's key and no trace."""
DROPPED = frozenset({"model", "stream", "stream_options", "store"})
"""These are never sent on as the client gave them."""
HARMLESS = {
    "service_tier": ("auto", "default", "standard_only"),
    "speed": ("standard",),
    "background": (False,),
    "thread": (False,),
    "modalities": (["text"],),
}
"""Fields that are dropped with these values, and refused with any other."""
STATE = "nothing is stored at the provider, so send the whole conversation each time"
REASONS = {
    **dict.fromkeys(("previous_response_id", "conversation", "prompt", "background", "thread"), STATE),
    **dict.fromkeys(("service_tier", "speed", "inference_geo"), "it changes the price"),
}
USER_DEFINED = ("input", "input_schema", "parameters", "schema", "input_examples")
"""Under these keys the user chooses the names, and they mean nothing to the provider."""
INSTRUCTING_ROLES = ("system", "developer")
TOOL_FIELDS = ("type", "name", "description", "parameters", "input_schema")


class Refusal(Exception):
    """A request is refused through the client's own fault, so the client gets an HTTP error."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


class SettingsMismatch(Refusal):
    """No request of this kind can succeed with the sweep's settings."""


def refuse(what: str, why: str = "it could reach outside the sandbox or escape the meter") -> Refusal:
    return Refusal(f"{what} is refused: {why}.")


def only_fields(body: Json, allowed: Collection[str]) -> Json:
    """Return the fields to send on. Raises Refusal for one that is neither allowed nor safe to drop."""
    kept = {}
    for name, value in body.items():
        if value is None or name in DROPPED or value in HARMLESS.get(name, ()):
            continue
        if name == "prompt_cache_options":
            # Its other fields ask for a costlier cache, for no reply at all, or about a stored response.
            kept[name] = {"mode": value.get("mode") or "implicit"}
        elif name in allowed or name in VOLATILE:
            kept[name] = value
        elif name in REASONS:
            raise refuse(f"`{name}`", REASONS[name])
        elif value != []:
            raise refuse(f"`{name}`")
    return kept


def require_kind(what: str, kind: object, allowed: Collection[object]) -> None:
    if kind not in allowed:
        raise refuse(f"The {what} {kind!r}")


def require_inline(url: object, part: Json) -> None:
    if part.get("file_id") or part.get("file_url") or not str(url).startswith("data:"):
        raise refuse("A file given by address or id", "the provider would fetch it. Send its content instead")


def require_text_file(media_type: object) -> None:
    if not str(media_type).removeprefix("data:").startswith("text/"):
        why = (
            "it is charged by the page, so its size does not bound its cost. Send its text, or pictures of it"
        )
        raise refuse("A PDF or other binary document", why)


def parts_of(content: Any) -> list[Json]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [content] if isinstance(content, dict) else list(content or ())


def text_of(parts: Iterable[Json], between: str = "\n") -> str:
    return between.join(part["text"] for part in parts if is_text(part))


def labelled_text(role: str, parts: Iterable[Json]) -> str:
    """Return a message's text. Instructions in mid-conversation are shown as a user's turn, so they get a label."""
    return f"[{role}] {text_of(parts)}" if role in INSTRUCTING_ROLES else text_of(parts)


def is_text(part: Json) -> bool:
    return part.get("type") in ("text", "input_text", "output_text")


def other_than_text(parts: Iterable[Json]) -> tuple[Json, ...]:
    return tuple(part for part in parts if not is_text(part))


def tool_spec(tool: Json, schema: str = "parameters") -> ToolSpec:
    """Return a tool's readable form. One without a schema, such as a custom one with a grammar, is shown whole."""
    rest = {name: value for name, value in tool.items() if name not in ("name", "description")}
    return ToolSpec(
        name=tool.get("name") or tool["type"],
        description=tool.get("description") or "",
        parameters=tool.get(schema) or rest,
    )


def tool_options(tools: Iterable[Json]) -> Json:
    """Return the fields that `tool_spec` has no place for, such as `strict`, by the tool's name."""
    found = {}
    for tool in (outer.get("function", outer) for outer in tools):
        rest = {name: value for name, value in tool.items() if name not in TOOL_FIELDS}
        if rest and (tool.get("parameters") or tool.get("input_schema")):
            found[str(tool.get("name"))] = rest
    return found


def user_defined_parts(value: Any) -> Iterator[str]:
    """Yield schemas and tool arguments as text, since the order of their properties changes what a model writes."""
    if isinstance(value, list):
        for part in value:
            yield from user_defined_parts(part)
    elif isinstance(value, dict):
        for name in sorted(value):
            if name in USER_DEFINED:
                yield to_json(value[name]).decode()
            else:
                yield from user_defined_parts(value[name])


def without_cache_marks(value: Any) -> Any:
    """Remove `cache_control`. Clients move it each turn, which would make each look like a new conversation."""
    if isinstance(value, list):
        return [without_cache_marks(part) for part in value]
    if not isinstance(value, dict):
        return value
    return {
        name: part if name in USER_DEFINED else without_cache_marks(part)
        for name, part in value.items()
        if name != "cache_control"
    }
