"""A loopback server in the Messages format whose replies are written by somebody else, such as a coding agent.

    python -m scripts.benchmarks.relay FOLDER
    meta-harness run TASK proposer.model.base_url=URL proposer.model.timeout=3600

It puts a real model behind `proposer=agent` or `reflect` where no hosted API can be reached. The SDK, tools,
sandbox, brief and ledger are then all in use.

Each conversation has a folder. A request is saved there as `01.request.md`, and answered once `01.reply.yaml` exists.
Later requests hold only what is new. Tokens are estimates, at four characters each, and nothing counts as cached.
"""

import argparse
import asyncio
import json
import signal
from pathlib import Path

import yaml

from meta_harness.records.base import digest
from tests.support import wire
from tests.support.provider import Provider, Say, Seen

CHARACTERS_PER_TOKEN = 4
SECONDS_BETWEEN_LOOKS = 0.2
HOW_TO_REPLY = """Reply by writing {file}, in this form. Either key may be left out.

text: |
  What you say.
calls:
  - name: a tool's name
    input:
      a parameter's name: its value
"""


class Relay:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    async def __call__(self, seen: Seen) -> Say:
        opening = f"{seen.system}\n{wire.text_of(seen.messages[0])}"
        conversation = self._folder / digest(opening)[:8]
        conversation.mkdir(parents=True, exist_ok=True)
        request, reply = (conversation / f"{seen.turn + 1:02}.{end}" for end in ("request.md", "reply.yaml"))
        draft = request.with_suffix(".draft")
        draft.write_text(f"{new_part(seen)}\n\n# Your reply\n\n{HOW_TO_REPLY.format(file=reply.name)}")
        draft.replace(request)
        said = await written_reply(reply)
        sent = json.dumps([seen.body.get(key) for key in ("system", "tools", "messages")], ensure_ascii=False)
        said.usage = {
            "input_tokens": len(sent) // CHARACTERS_PER_TOKEN,
            "output_tokens": len(json.dumps([said.text, said.calls], ensure_ascii=False))
            // CHARACTERS_PER_TOKEN,
        }
        return said


def new_part(seen: Seen) -> str:
    """Return all of a first request, and of a later one what follows the last reply."""
    replies = [number for number, message in enumerate(seen.messages) if message["role"] == "assistant"]
    sections = []
    if not replies and seen.system:
        sections.append(f"# System prompt\n\n{seen.system}")
    if not replies and seen.body.get("tools"):
        sections.append(f"# Tools\n\n{json.dumps(seen.body['tools'], indent=1)}")
    for message in seen.messages[max(replies, default=-1) + 1 :]:
        content = message["content"]
        blocks = [{"text": content}] if isinstance(content, str) else content
        results = [block for block in blocks if block.get("type") == "tool_result"]
        sections += [f"# Result of a call\n\n{wire.text_of(block)}" for block in results]
        # A long text may come in several blocks, for the prompt cache.
        if text := "".join(wire.text_of(block) for block in blocks if block not in results):
            sections.append(f"# User\n\n{text}")
    return "\n\n".join(sections)


async def written_reply(file: Path) -> Say:
    """Wait for a reply that can be read. Why one cannot is written beside it, for its author to mend."""
    earlier, problem = None, file.with_suffix(".problem.txt")
    while True:
        text = file.read_text() if file.exists() else None
        if text and text == earlier:  # A file that has not changed since the last look is complete.
            try:
                said = parsed(text)
            except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError) as error:
                problem.write_text(f"{file.name} is not in the form that the request asks for: {error!r}\n")
            else:
                problem.unlink(missing_ok=True)
                return said
        earlier = text
        await asyncio.sleep(SECONDS_BETWEEN_LOOKS)


def parsed(text: str) -> Say:
    reply = yaml.safe_load(text)
    if unknown := reply.keys() - {"text", "calls"}:
        raise ValueError(f"unknown keys {sorted(unknown)}")
    calls = [(call["name"], dict(call.get("input") or {})) for call in reply.get("calls") or []]
    return Say(str(reply.get("text") or ""), calls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    with Provider(Relay(parser.parse_args().folder)) as provider:
        print(provider.url, flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
