"""Tools with `model=local`. The chat templates are written here, and the tiny model's choices are scripted."""

import json
import textwrap

import pytest

from meta_harness.records.calls import Message, Request, ToolSpec, Wire
from meta_harness.records.errors import MetaHarnessError, Rejected
from tests.support.lab import harness_source

pytestmark = pytest.mark.slow

TEMPLATE = """
{%- if tools %}Tools: {{ tools | tojson }}{% endif %}
{%- for message in messages %}[{{ message.role }}{% if message.name %} {{ message.name }}{% endif %}]
{{- message.content }}
{%- for call in message.tool_calls or [] %}{% set f = call.function %}CALL{% endfor %}<|end|>
{%- endfor %}{% if add_generation_prompt %}[assistant]{% endif %}"""
EACH = "{%% for key, value in f.arguments.items() %%}%s{%% endfor %%}"
COMMA = "{{ '' if loop.last else ',' }}"
FORMATS = {
    "json": "<tool_call>{{ f | tojson }}</tool_call>",
    "parameters": "<tool_call>\n<function={{ f.name }}>\n"
    + EACH % "<parameter={{ key }}>\n{{ value }}\n</parameter>\n"
    + "</function>\n</tool_call>",
    "keys": "<tool_call>{{ f.name }}"
    + EACH % "<arg_key>{{ key }}</arg_key><arg_value>{{ value }}</arg_value>"
    + "</tool_call>",
    "bare keys": "<|tool_call>call:{{ f.name }}{{ '{' }}"
    + EACH % ("""{{ key }}:{{ '<|"|>' ~ value ~ '<|"|>' if value is string else value }}""" + COMMA)
    + "}<tool_call|>",
    "python": "<|tool_call_start|>[{{ f.name }}("
    + EACH % ("{{ key }}={{ value | tojson }}" + COMMA)
    + ")]<|tool_call_end|>",
    "args": "[TOOL_CALLS]{{ f.name }}[ARGS]{{ f.arguments | tojson }}",
    "list": "[TOOL_CALLS]{{ [f] | tojson }}",
    "bare json": "{{ {'name': f.name, 'parameters': f.arguments} | tojson }}",
}
WITH_TOOLS = TEMPLATE.replace("CALL", FORMATS["json"])
WITHOUT_TOOLS = "{% for message in messages %}{{ message.content }}{% endfor %}"
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}, "times": {"type": "integer"}}}
ASKED = Request(
    messages=(Message(role="user", content="Go."),), tools=(ToolSpec(name="write", parameters=SCHEMA),)
)


def call(name, **arguments):
    return f"<tool_call>{json.dumps({'name': name, 'arguments': arguments})}</tool_call>"


def chat_format(template, response_template=None):
    from meta_harness.models.local_chat import ChatFormat
    from tests.support.tiny_models import byte_tokenizer

    tokenizer = byte_tokenizer(template)
    tokenizer.response_template = response_template
    return ChatFormat(tokenizer, {tokenizer.eos_token_id}), tokenizer


def calls_in(reply, template=WITH_TOOLS, request=ASKED, **options):
    chat, tokenizer = chat_format(template, **options)
    return chat.tool_calls(request, chat.tokens(request), tokenizer.encode(reply + "<|end|>"))


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("text", ['  if x:\n\tprint("{é}")\n', "12"])
def test_arguments_keep_their_types_and_their_whitespace(name, text):
    arguments = {"text": text, "times": 3}
    written = chat_format(FORMATS[name])[1].apply_chat_template(
        [{}], f={"name": "write", "arguments": arguments}, tokenize=False
    )
    found = calls_in(written, TEMPLATE.replace("CALL", FORMATS[name]))
    assert [(each.name, each.arguments) for each in found.calls] == [("write", arguments)]


def test_a_tokenizers_own_response_template_reads_a_format_that_we_do_not_know():
    template = TEMPLATE.replace("CALL", "<use>{{ f | tojson }}</use>")
    field = {"open": "<use>", "close": "</use>", "content": "json", "repeats": True}
    own = {"start_anchor": "[assistant]", "fields": {"tool_calls": field, "content": {"close": "<|end|>"}}}
    reply = '<use>{"name": "write", "arguments": {}}</use>'

    assert calls_in(reply, template, response_template=own).calls[0].name == "write"
    with pytest.raises(Rejected, match="no known format"):
        calls_in(reply, template)


def test_text_and_several_calls_are_read_but_not_a_call_that_is_only_thought_of():
    thought = f"<think>{call('erase')}</think>"
    found = calls_in(f"{thought}Twice.\n{call('write', times=1)}\n{call('write', times=1)}")

    assert found.text == f"{thought}Twice."
    assert [each.name for each in found.calls] == ["write", "write"]
    assert found.calls[0].id != found.calls[1].id


@pytest.mark.parametrize("inside", ['{"name": "write", "arguments": {', "[]", '{"name": 3}', "{}"])
def test_a_malformed_call_is_not_made(inside):
    assert calls_in(f"<tool_call>{inside}</tool_call>") is None


def test_a_client_can_forbid_tools_but_cannot_force_them():
    def choosing(choice):
        return ASKED.model_copy(
            update={"wire": Wire(format="chat", hash="", options={"tool_choice": choice})}
        )

    assert calls_in(call("write"), request=choosing({"type": "auto"}))
    assert calls_in(call("write"), request=choosing("none")) is None
    with pytest.raises(Rejected, match="cannot be forced"):
        calls_in(call("write"), request=choosing("required"))


@pytest.mark.parametrize("body", [{"functions": [{"name": "write"}]}, {"tools": [{"type": "custom"}]}])
def test_tools_whose_calls_have_another_shape_are_refused(body):
    with pytest.raises(Rejected, match="only tools that have a JSON schema"):
        calls_in("", request=ASKED.model_copy(update={"wire": Wire(format="chat", hash="", body=body)}))


@pytest.fixture
def scripted(tmp_path, monkeypatch):
    """Returns the settings of a tiny model that writes `script(prompt)`. All but its choice of token is real."""
    from meta_harness.models import local_generation
    from tests.support.tiny_models import END, save_tiny_model

    def settings(script, template=WITH_TOOLS, role="model"):
        _, tokenizer = save_tiny_model(
            tmp_path / "tiny", chat_template=template, max_position_embeddings=50_000
        )
        replies, prompt_of = {}, local_generation.Generator.prompt

        def prompt(self, request, seed):
            made = prompt_of(self, request, seed)
            replies[made.random] = iter(tokenizer.encode(script(tokenizer.decode(made.tokens)) + END))
            return made

        monkeypatch.setattr(local_generation.Generator, "prompt", prompt)
        monkeypatch.setattr(local_generation, "_sample", lambda logits, heat, random: next(replies[random]))
        return f"{role}=local", f"{role}.folder={tmp_path / 'tiny'}", f"{role}.max_tokens=400"

    return settings


def asks_for_the_colour(prompt):
    if "[tool colour]" in prompt:
        return prompt.partition("[tool colour]")[2].partition("<")[0]
    return call("colour", shade="red") if '"name": "colour"' in prompt else "I have no tools."


OWN_LOOP = """
tools = [{"name": "colour", "description": "", "parameters": {"type": "object"}}]
messages = [{"role": "user", "content": problem}]
reply = self.ctx.model(messages, tools=tools)
assert reply.stop_reason == "tool_use"
[call] = reply.tool_calls
messages += [reply.message, {"role": "tool", "tool_call_id": call.id, "content": call.arguments["shade"]}]
assert not self.ctx.model(messages[:1], tools=tools, max_tokens=66).tool_calls  # This one is cut short.
return self.ctx.model(messages, tools=tools).text
"""
SDK_LOOPS = """
import anthropic, json, openai
tool, asked = {"name": "colour", "parameters": {"type": "object"}}, [{"role": "user", "content": problem}]

options = {"model": "any", "tools": [{"type": "function", "function": tool}]}
create = openai.OpenAI().chat.completions.create
said = create(messages=asked, **options).choices[0].message
[call] = said.tool_calls
result = {"role": "tool", "tool_call_id": call.id, "name": "colour"}
result["content"] = json.loads(call.function.arguments)["shade"]
chat = create(messages=[*asked, said, result], **options).choices[0].message.content

options = {"model": "any", "tools": [{"type": "function", **tool}]}
create = openai.OpenAI().responses.create
said = create(input=asked, **options).output
result = {"type": "function_call_output", "call_id": said[-1].call_id}
result["output"] = json.loads(said[-1].arguments)["shade"]
responses = create(input=[*asked, *said, result], **options).output_text

options = {"model": "any", "max_tokens": 99, "tools": [{"name": "colour", "input_schema": {"type": "object"}}]}
create = anthropic.Anthropic().messages.create
said = create(messages=asked, **options).content
result = {"type": "tool_result", "tool_use_id": said[-1].id, "content": said[-1].input["shade"]}
turns = [*asked, {"role": "assistant", "content": said}, {"role": "user", "content": [result]}]
messages = create(messages=turns, **options).content[0].text

assert chat == responses == messages
return chat
"""


@pytest.mark.parametrize("loop", [OWN_LOOP, SDK_LOOPS], ids=["ctx.model", "gateway"])
def test_a_harness_runs_a_tool_loop(lab, scripted, loop):
    harness = lab.harness("loop", textwrap.dedent(loop).strip())
    sweep = lab.evaluate(lab.task(search=1, heldout=0), harness, *scripted(asks_for_the_colour))
    assert sweep.candidates.score[0] == 1


def test_the_agent_proposes_with_a_local_model(lab, scripted):
    def proposes(prompt):
        written = call("write", path="drafts/red/harness.py", content=harness_source("return 'red'"))
        return "Done." if "[tool write]" in prompt else written

    settings = *scripted(proposes, role="proposer.model"), "iterations=1", "proposals=1", "controls=false"
    sweep = lab.optimize(lab.task(search=3, heldout=3), lab.harness("plain"), *settings)
    assert list(sweep.candidates.id) == ["0000-plain", "0001-red"]


def test_a_model_whose_template_has_no_tools_says_so(lab, scripted):
    settings = scripted(lambda prompt: "Hello.", WITHOUT_TOOLS)
    with pytest.raises(MetaHarnessError, match="cannot use tools: its chat template has no place"):
        lab.evaluate(lab.task(search=1, heldout=0), lab.harness("loop", OWN_LOOP.strip()), *settings)
