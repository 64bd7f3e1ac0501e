"""Takes the images out of a client's body, so that a trace holds their tags and never their data."""

from meta_harness.gateway.screening import is_text, parts_of
from meta_harness.models.image_access import ImageAccess
from meta_harness.models.images import text_and_references, with_content, with_image_parts
from meta_harness.records.base import Json
from meta_harness.records.calls import WireFormat
from meta_harness.runtime.images import data_in, tag_of, without_tags


def with_image_references(body: Json, kind: WireFormat, access: ImageAccess) -> Json:
    """Return the body with a tag in place of each image's data, and an image part for each tag in a user's text.

    As with `images=` of `ctx.model`, the images that a client sends itself take the place of the item's.
    """
    if kind == "embeddings":
        return body
    sent: set[str] = set()

    def reference(part: Json) -> Json:
        sent.add(image_hash := access.add(data_in(part)))
        return with_content(part, tag_of(image_hash))

    body = dict(with_image_parts(body, reference))
    replaced = {*sent, *access.own} if sent else set()
    field = "input" if kind == "responses" else "messages"
    turns = body.get(field, ())
    if isinstance(turns, str):
        turn = {"role": "user", "content": turns}
        changed = _with_parts_for_tags(turn, kind, access, replaced)
        return body if changed is turn else {**body, field: [changed]}
    if not turns:
        return body
    return {**body, field: [_with_parts_for_tags(turn, kind, access, replaced) for turn in turns]}


def _with_parts_for_tags(turn: Json, kind: WireFormat, access: ImageAccess, replaced: set[str]) -> Json:
    if turn.get("role") != "user":
        return turn
    given = parts_of(turn.get("content"))
    parts: list[Json] = []
    for part in given:
        if is_text(part) and (known := access.hashes_in(part["text"])):
            pieces = text_and_references(without_tags(part["text"], replaced), known, kind)
            options = {name: value for name, value in part.items() if name not in ("type", "text")}
            if pieces:  # An option such as a cache mark belongs at the end of the text.
                pieces[-1] |= options
            parts += pieces
        else:
            parts.append(part)
    return turn if parts == given else {**turn, "content": parts}
