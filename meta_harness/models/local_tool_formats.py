"""The ways in which open models write tool calls, each as a response template for transformers' parser."""

from meta_harness.records.base import Json

_NAME = r"(?P<name>[\w.-]+)"
_NAMED_IN_OPENING: Json = {
    "repeats": True,
    "transform": {"type": "function", "function": {"name": "{name}", "arguments": "{content}"}},
}

_CALL_FIELDS: list[Json] = [
    # <tool_call>{"name": "f", "arguments": {"x": 1}}</tool_call>, as in Qwen 2.5 and 3
    {"open_pattern": r"\s*<tool_call>", "close": "</tool_call>", "content": "json", "repeats": True},
    # <tool_call><function=f><parameter=x>1</parameter></function></tool_call>, as in Qwen 3.5 and Nemotron
    {
        "open_pattern": rf"\s*<tool_call>\s*<function={_NAME}>",
        "close_pattern": r"</function>\s*</tool_call>",
        "content": "xml-inline",
        "content_args": {"tag_pattern": r"<parameter=(?P<key>[^>]+)>\n?(?P<value>.*?)\n?</parameter>"},
        **_NAMED_IN_OPENING,
    },
    # <tool_call>f<arg_key>x</arg_key><arg_value>1</arg_value></tool_call>, as in GLM
    {
        "open_pattern": rf"\s*<tool_call>{_NAME}\s*(?=<)",
        "close": "</tool_call>",
        "content": "xml-inline",
        "content_args": {
            "tag_pattern": r"<arg_key>(?P<key>.*?)</arg_key>\s*<arg_value>(?P<value>.*?)</arg_value>"
        },
        **_NAMED_IN_OPENING,
    },
    # <|tool_call>call:f{x:1}<tool_call|>, as in Gemma 4
    {
        "open_pattern": rf"\s*<\|tool_call>call:{_NAME}(?=\{{)",
        "close": "<tool_call|>",
        "content": "json",
        "content_args": {"unquoted_keys": True, "string_delims": [['<|"|>', '<|"|>']]},
        **_NAMED_IN_OPENING,
    },
    # <|tool_call_start|>[f(x=1)]<|tool_call_end|>, as in LFM 2.5
    {"open": "<|tool_call_start|>", "close": "<|tool_call_end|>", "content": "python-call-list"},
    # [TOOL_CALLS]f[ARGS]{"x": 1}, as in recent Mistral models
    {
        "open_pattern": rf"\[TOOL_CALLS\]{_NAME}\[ARGS\]",
        "close_pattern": r"(?=\[TOOL_CALLS\])",
        "content": "json",
        **_NAMED_IN_OPENING,
    },
    # [TOOL_CALLS][{"name": "f", "arguments": {"x": 1}}], as in earlier ones
    {"open": "[TOOL_CALLS]", "content": "json"},
    # {"name": "f", "parameters": {"x": 1}} as the whole reply, as in Llama 3.1
    {
        "open_pattern": rf'^\s*(?:<\|python_tag\|>)?\{{(?:"type": "function", )?"name": "{_NAME}", "parameters":',
        "close_pattern": r"\}\s*\Z",
        "content": "json",
        **_NAMED_IN_OPENING,
    },
]

KNOWN_FORMATS: list[Json] = [
    # These are given the reply without its prompt, so the anchor that the parser requires is never looked for.
    {"start_anchor": "assistant", "fields": {"tool_calls": field, "content": {"content": "text"}}}
    for field in _CALL_FIELDS
]
