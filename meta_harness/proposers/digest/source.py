"""A harness's source, quoted for a prompt."""

from meta_harness.records.base import Files

MOST_CHARACTERS, MOST_NAMED = 30_000, 20
"""Real winners have had 17,000 to 29,000 characters. An agent spends a turn on reading a file that is left out."""


def source_listing(files: Files, most: int = MOST_CHARACTERS) -> str:
    """Quote harness.py, and then the other text files that fit in `most` characters. The rest are named."""
    parts, left_out = [], []
    for name in sorted(files, key=lambda name: (name != "harness.py", not name.endswith(".py"), name)):
        content = files[name]
        if b"\0" in content or (len(content) > most and name != "harness.py"):
            left_out.append(f"{name} ({len(content):,} bytes)")
            continue
        text = content.decode(errors="replace").rstrip("\n")
        cut = f"\n[{len(text) - most:,} more characters are in the file]" if len(text) > most else ""
        parts.append(f"{name}:\n````{'python' if name.endswith('.py') else ''}\n{text[:most]}\n````{cut}")
        most -= len(parts[-1])
    if left_out:
        more = f" and {len(left_out) - MOST_NAMED} more" if len(left_out) > MOST_NAMED else ""
        parts.append(f"Not shown: {', '.join(left_out[:MOST_NAMED])}{more}.")
    return "\n\n".join(parts)
