"""without_thinking(text): a reply without what the model wrote between `<think>` tags."""

import re

_TAG = re.compile(r"<(/?)think(?:ing)?>", re.I)


def without_thinking(text: str) -> str:
    """Return the part of a reply that is meant as its answer.

    Some chat templates put the opening tag in the prompt, so all text before a lone closing tag is thinking
    too. A reply that ends inside its thinking was cut off, and has no answer.
    """
    kept: list[str] = []
    position, is_thinking = 0, False
    for tag in _TAG.finditer(text):
        closes = bool(tag[1])
        if closes and not is_thinking:
            kept.clear()
        elif not is_thinking:
            kept.append(text[position : tag.start()])
        position, is_thinking = tag.end(), not closes
    if is_thinking:
        return ""
    if not position:
        return text
    return "".join([*kept, text[position:]]).lstrip("\r\n")
