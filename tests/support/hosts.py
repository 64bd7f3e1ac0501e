"""What each real provider demands of a request, and how it words its replies, for the loopback server.

provider.script = HOSTS["gemini"].serving(script)
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from tests.support import errors, vision, wire
from tests.support.provider import Refuse, Say

SECRET = "dummy-secret-of-the-tests"
BEARER = f"Bearer {SECRET}"
CONTEXT = 4096
"""Ollama's, in tokens."""


@dataclass(frozen=True)
class Host:
    kind: str
    variables: dict
    """`{url}` stands for the loopback server."""
    path: str
    """A pattern of the paths that it serves."""
    errors: dict
    rule: Callable = lambda seen: None
    """Returns the message of a 400 if the provider would refuse the request."""
    shape: Callable = lambda seen, body: None
    """Changes a reply into the provider's own shape."""
    limit: Callable = errors.openai_limit
    authorization: str = BEARER
    images: vision.Rules = vision.OPEN_SERVER
    settings: dict = field(default_factory=dict)

    def environment(self, url):
        return {name: value.format(url=url) for name, value in self.variables.items()}

    def overrides(self, *roles):
        own = {f"{role}.{name}": value for role in roles for name, value in self.settings.items()}
        return {**dict.fromkeys(roles, self.kind), **own}

    def serving(self, script, limit=None):
        def serve(seen):
            if not re.fullmatch(self.path, seen.path):
                return Refuse(404, "Not found")
            if not re.match(
                self.authorization, seen.headers.get("authorization") or seen.headers.get("api-key", "")
            ):
                return Refuse(401, "Who are you?")
            verdict = limit and limit.ask()
            headers, refusal = self.limit(verdict) if verdict else ({}, None)
            if verdict and not verdict.allowed:
                return refusal
            if broken := self.rule(seen) or self.images.broken_by(seen):
                return Refuse(400, broken)
            reply = script(seen)
            reply = Say(reply) if isinstance(reply, str) else reply
            if isinstance(reply, Refuse):
                return reply
            if tokens := self.images.tokens_in(seen):
                reply = replace(reply, usage={"input_tokens": len(seen.prompt) // 4 + tokens, **reply.usage})
            return replace(
                reply, headers=headers, edit=lambda body: (self.shape(seen, body), reply.edit(body))
            )

        return serve


def _tool_turns(seen):
    return [message for message in seen.messages if message.get("tool_calls")]


def claude_rule(seen):
    if any(not sequence.strip() for sequence in seen.body.get("stop_sequences", ())):
        return "stop_sequences: each stop sequence must contain non-whitespace"
    if "temperature" in seen.body:
        return "`temperature` is deprecated for this model."
    if json.dumps(seen.body).count('"cache_control"') > 4:
        return "A maximum of 4 blocks with cache_control may be provided."
    for message in seen.messages:
        kinds = (
            [block["type"] for block in message["content"]] if isinstance(message["content"], list) else []
        )
        if "tool_use" in kinds and kinds[0] != "thinking":
            return "messages: Expected `thinking` or `redacted_thinking`, but found `tool_use`."
    return None


def cloud_claude_rule(seen):
    if "anthropic_version" not in seen.body:
        return "anthropic_version: Field required"
    if "context_management" in seen.body:
        return "context_management: Extra inputs are not permitted"
    if seen.body.get("anthropic_beta"):
        return "invalid beta flag"
    return claude_rule(seen)


def gpt_rule(seen):
    if wire.format_of(seen.path) == "chat":
        if seen.body.get("tools"):
            return "Function tools with reasoning_effort are not supported. Please use /v1/responses instead."
        if "max_tokens" in seen.body:
            return (
                "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."
            )
        if len(seen.body.get("stop", ())) > 4:
            return "Invalid 'stop': array too long."
    if "temperature" in seen.body:
        return "Unsupported parameter: 'temperature' is not supported with this model."
    if json.dumps(seen.body).count('"prompt_cache_breakpoint"') > 4:
        return "Too many breakpoints."
    kinds = [item.get("type") for item in seen.messages]
    if "function_call" in kinds and "reasoning" not in kinds:
        return "An item of type 'function_call' was provided without its required 'reasoning' item."
    return None


def gemini_rule(seen):
    if unknown := [name for name in seen.body if name.startswith("prompt_cache")]:
        return f'Invalid JSON payload received. Unknown name "{unknown[0]}": Cannot find field.'
    if any("extra_content" not in turn["tool_calls"][0] for turn in _tool_turns(seen)):
        return "Function call is missing a thought_signature in functionCall parts."
    return None


def _thinking_of(body):
    """Take the thinking out of a chat reply. Return the message too."""
    message = body["choices"][0]["message"]
    return message, message.pop("reasoning_content")


def gemini_shape(seen, body):
    message, thinking = _thinking_of(body)
    if message.get("tool_calls"):
        message["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": "signed"}}
    body["usage"]["total_tokens"] = sum(body["usage"].values()) + len(thinking or "")


def openrouter_shape(seen, body):
    message, thinking = _thinking_of(body)
    if thinking:
        message |= {
            "reasoning": thinking,
            "reasoning_details": [{"type": "reasoning.text", "signature": "signed"}],
        }
    body["usage"]["cost"] = 0.00125


def deepseek_shape(seen, body):
    message, _ = _thinking_of(body)
    message["reasoning_content"] = ""


def mistral_shape(seen, body):
    message, thinking = _thinking_of(body)
    if thinking:
        thought = {"type": "thinking", "thinking": [{"type": "text", "text": thinking}]}
        message["content"] = [thought, {"type": "text", "text": message["content"]}]


def mistral_rule(seen):
    extra = [name for message in seen.messages for name in message if "reasoning" in name]
    return f"{extra[0]}: Extra inputs are not permitted" if extra else None


def vllm_shape(seen, body):
    """It runs without a reasoning parser."""
    message, thinking = _thinking_of(body)
    if thinking:
        message["content"] = f"<think>{thinking}</think>\n\n{message['content']}"


def ollama_shape(seen, body):
    message, message["reasoning"] = _thinking_of(body)
    if body["usage"]["prompt_tokens"] > CONTEXT:
        body["usage"]["prompt_tokens"] = CONTEXT // 2 + 2


def returning(name):
    """The rule of a server that wants a field back with each of its tool calls."""
    return lambda seen: next(
        (f"`{name}` must be passed back." for t in _tool_turns(seen) if name not in t), None
    )


def compatible(name, table, **behaviour):
    variables = {"OPENAI_BASE_URL": "{url}/v1", "OPENAI_API_KEY": SECRET}
    settings = {"name": name, "price.input": 1, "price.output": 1}
    return Host("openai", variables, "/v1/chat/completions", table, settings=settings, **behaviour)


OPENAI = Host(
    "openai",
    {"OPENAI_BASE_URL": "{url}/v1", "OPENAI_API_KEY": SECRET},
    "/v1/(responses|chat/completions)",
    errors.OPENAI,
    gpt_rule,
    images=vision.GPT,
    settings={"api": "responses"},
)
AZURE = Host(
    "azure",
    {"AZURE_OPENAI_ENDPOINT": "{url}/", "AZURE_OPENAI_API_KEY": SECRET},
    "/openai/v1/(responses|chat/completions)",
    errors.AZURE,
    gpt_rule,
    images=vision.AZURE,
)
HOSTS = {
    "anthropic": Host(
        "anthropic",
        {"ANTHROPIC_BASE_URL": "{url}", "ANTHROPIC_API_KEY": SECRET},
        "/v1/messages",
        errors.ANTHROPIC,
        claude_rule,
        limit=errors.anthropic_limit,
        images=vision.CLAUDE,
    ),
    "bedrock": Host(
        "bedrock",
        {
            "ANTHROPIC_BEDROCK_BASE_URL": "{url}",
            "AWS_REGION": "eu-west-1",
            "AWS_ACCESS_KEY_ID": "DUMMY",
            "AWS_SECRET_ACCESS_KEY": SECRET,
        },
        r"/model/global\.anthropic\.[\w-]+/invoke(-with-response-stream)?",
        errors.BEDROCK,
        cloud_claude_rule,
        limit=errors.bedrock_limit,
        images=vision.CLOUD_CLAUDE,
        authorization=rf"AWS4-HMAC-SHA256 Credential=DUMMY/\d+/eu-west-1/bedrock/|{BEARER}",
    ),
    "vertex": Host(
        "vertex",
        {
            "ANTHROPIC_VERTEX_BASE_URL": "{url}/v1",
            "GOOGLE_CLOUD_PROJECT": "dummy",
            "CLOUDSDK_AUTH_ACCESS_TOKEN": SECRET,
        },
        r"/v1/projects/dummy/locations/global/publishers/anthropic/models/[\w-]+:(rawP|streamRawP)redict",
        errors.VERTEX,
        cloud_claude_rule,
        limit=errors.vertex_limit,
        images=vision.CLOUD_CLAUDE,
    ),
    "openai": OPENAI,
    "proxy for openai": replace(OPENAI, errors={}, settings={}),
    "azure": AZURE,
    "claude on azure": replace(
        AZURE,
        path="/anthropic/v1/messages",
        errors=errors.ANTHROPIC,
        rule=claude_rule,
        images=vision.CLAUDE,
        authorization=f"(Bearer )?{SECRET}",
        settings={"name": "claude-haiku-5-5"},
    ),
    "gemini": Host(
        "gemini",
        {"GEMINI_BASE_URL": "{url}/v1beta/openai/", "GEMINI_API_KEY": SECRET},
        "/v1beta/openai/chat/completions",
        errors.GEMINI,
        gemini_rule,
        gemini_shape,
        errors.gemini_limit,
        images=vision.GEMINI,
    ),
    "openrouter": compatible(
        "maker/model",
        errors.OPENROUTER,
        rule=returning("reasoning_details"),
        shape=openrouter_shape,
        limit=errors.openrouter_limit,
    ),
    "deepseek": compatible(
        "deepseek-chat",
        errors.DEEPSEEK,
        rule=returning("reasoning_content"),
        shape=deepseek_shape,
        images=vision.TEXT_ONLY,
    ),
    "mistral": compatible(
        "magistral", errors.MISTRAL, rule=mistral_rule, shape=mistral_shape, images=vision.MISTRAL
    ),
    "vllm": compatible("qwen", errors.VLLM, shape=vllm_shape),
    "ollama": compatible("qwen:4b", {}, shape=ollama_shape),
}
