"""Marks shared prefixes for OpenAI's prompt cache, on the models that charge for writing to it.

Left alone, such a model writes each whole prompt to the cache. Examples that are followed by a new question each
time are then paid for at the higher rate in every call, and never read.
"""

import re

from meta_harness.models.prompt_cache import SHORTEST_CACHED, PrefixCache, text_blocks
from meta_harness.records.base import Json

NUMBERED_MODEL = re.compile(r"gpt-(\d)(?:\.(\d+))?(?!\d)")
FIRST_WITH_BREAKPOINTS = (5, 6)


def takes_breakpoints(model: str) -> bool:
    found = NUMBERED_MODEL.search(model.lower())
    return bool(found and (int(found[1]), int(found[2] or 0)) >= FIRST_WITH_BREAKPOINTS)


def add_breakpoints(body: Json, cache: PrefixCache, call: int) -> None:
    """Change a body of our own, in either format."""
    turns, kind = (body["input"], "input_text") if "input" in body else (body["messages"], "text")
    if len(body.get("instructions", "")) >= SHORTEST_CACHED:  # That field can hold no breakpoint.
        turns.insert(0, {"role": "developer", "content": body.pop("instructions")})
    tools = body.get("tools", [])
    blocks: list[Json] = [*tools, {"instructions": body.get("instructions")}]
    written = [
        turn for turn in turns if turn.get("role") in ("system", "developer", "user") and turn["content"]
    ]
    for turn in written:
        if isinstance(turn["content"], str):  # A turn with images is in parts already.
            turn["content"] = text_blocks(turn["content"], kind)
    for turn in turns:
        blocks += turn["content"] if any(turn is other for other in written) else [turn]
    marked = cache.choose(blocks, lambda block: block.get("type") == kind, call=call, will_continue=False)
    if tools and written and written[0]["role"] != "user":
        marked.append(written[0]["content"][-1])  # An agent's next conversation begins in the same way.
    for block in marked:
        block["prompt_cache_breakpoint"] = {"mode": "explicit"}
    for turn in written:
        if len(turn["content"]) == 1 and turn["content"][0].keys() == {"type", "text"}:
            turn["content"] = turn["content"][0]["text"]
    # A tool loop reads what its last call wrote, so there the provider's own breakpoint at the end pays.
    if not tools:
        body["prompt_cache_options"] = {"mode": "explicit"}
