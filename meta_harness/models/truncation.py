"""Finds out from a reply's usage that the server has silently cut the prompt, as Ollama does."""

import re

from meta_harness.models.base import Bill, BilledRejection
from meta_harness.records.calls import Reply, Request

UNSPACED = "\u3040-\u9fff\uac00-\ud7af"
"""Chinese, Japanese and Korean characters."""
WORD = re.compile(rf"[{UNSPACED}]{{1,3}}|[^\s!-&(-/:-@\[-`{{-~{UNSPACED}]+")
"""A word or a number, or three such characters. Tokenizers make at least one token of each."""
MARGIN = 0.9
SMALLEST_CUT = 256
"""A server that cuts keeps more tokens than this. A lower count is a placeholder, or leaves out a cached part."""


def require_whole_prompt(request: Request, reply: Reply) -> None:
    """Raise Rejected if the server counted fewer tokens than the prompt can have."""
    counted = reply.usage.input_tokens
    if request.wire and request.wire.body.get("truncation") == "auto":
        return  # The client asked for it.
    # A chat template may leave the reasoning of earlier turns out.
    texts = [request.system, *(message.content.rpartition("</think>")[2] for message in request.messages)]
    most_words = sum(map(len, texts)) / 2  # This bound is quicker to find than the number of words.
    if counted < SMALLEST_CUT or counted >= MARGIN * most_words:
        return
    words = sum(len(WORD.findall(text)) for text in texts)
    if counted < MARGIN * words:
        raise BilledRejection(
            f"The prompt is too long for the server, which cut it: it has at least {words:,} tokens, and the "
            f"server read {counted:,}. Shorten it, or raise the server's context length (for Ollama, with "
            "OLLAMA_CONTEXT_LENGTH).",
            Bill(reply.usage, reply.stated_usd),
            too_long=True,
        )
