import time
from concurrent.futures import ThreadPoolExecutor

import anthropic

from scripts.benchmarks.relay import Relay
from tests.support.provider import Provider

TOOLS = [{"name": "shell", "description": "Run it.", "input_schema": {"type": "object"}}]


def appearing(folder, pattern):
    for _ in range(600):
        if found := list(folder.glob(pattern)):
            return found[0]
        time.sleep(0.05)
    raise AssertionError(f"there is no {pattern}")


def test_the_sdk_gets_the_written_reply_and_its_author_sees_only_what_is_new(tmp_path):
    with ThreadPoolExecutor() as pool, Provider(Relay(tmp_path)) as provider:
        client = anthropic.Anthropic(base_url=provider.url, api_key="unused", max_retries=0)
        messages = [{"role": "user", "content": "The brief. " * 400}]

        def ask():
            return client.messages.create(
                model="m", max_tokens=9, system="Be brief.", tools=TOOLS, messages=messages
            )

        waiting = pool.submit(ask)
        first = appearing(tmp_path, "*/01.request.md")
        assert all(part in first.read_text() for part in ("Be brief.", "Run it.", "The brief."))
        first.with_name("01.reply.yaml").write_text("cals: []")
        assert "cals" in appearing(tmp_path, "*/01.reply.problem.txt").read_text()
        first.with_name("01.reply.yaml").write_text("calls: [{name: shell, input: {command: ls}}]")
        reply = waiting.result()
        assert reply.content[0].input == {"command": "ls"}
        assert 1100 < reply.usage.input_tokens < 1200

        result = {"type": "tool_result", "tool_use_id": reply.content[0].id, "content": "a.txt"}
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": [result]}]
        waiting = pool.submit(ask)
        second = appearing(first.parent, "02.request.md")
        assert "a.txt" in second.read_text() and "The brief." not in second.read_text()
        second.with_name("02.reply.yaml").write_text("text: Done.")
        assert waiting.result().content[0].text == "Done."
