"""Text generation with transformers: which prompts share a batch, and each one's limits, temperature and seed."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
import transformers

from meta_harness.models.base import cut_at_stop
from meta_harness.models.local_chat import ChatFormat, shared_length
from meta_harness.models.local_decoding import Decoder
from meta_harness.models.local_threads import THREAD_COUNT
from meta_harness.records.calls import Reply, Request, Usage
from meta_harness.records.errors import Rejected

BATCH_TOKENS = {"cpu": 8192, "accelerator": 32_768}
PADDING = 1.15
"""A batch takes prompts up to this many times the length of its shortest; padding is wasted work."""
SLACK = 16
"""Prompts may differ by this many tokens more. Without padding, each such token costs the batch one step."""


@dataclass(eq=False)
class Prompt:
    request: Request
    tokens: list[int]
    random: torch.Generator
    written: list[int] = field(default_factory=list)


class Generator:
    def __init__(self, source: str, extra: Mapping[str, Any], abort: threading.Event) -> None:
        logging: Any = transformers.logging
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        on_cpu = device.type == "cpu"
        self._batch_tokens = BATCH_TOKENS["cpu" if on_cpu else "accelerator"]
        loading = {"dtype": extra.get("dtype", "float32" if on_cpu else "auto")}
        pinned = {"revision": extra.get("revision", "main"), "trust_remote_code": False}
        self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(source, **pinned)
        model: Any = transformers.AutoModelForCausalLM.from_pretrained(source, **loading, **pinned)
        model.to(device).eval()
        if on_cpu and torch.backends.mkl.is_available():  # type: ignore[no-untyped-call]
            _multiply_with_onednn(model)
        if on_cpu:
            _adjust_threads_between_layers(model)
        self.decoder = Decoder(model, abort)
        ends = model.generation_config.eos_token_id
        self._ends = {self._tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        self._chat = ChatFormat(self._tokenizer, self._ends)
        window = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        self._window: int = window or 1 << 20

    def prompt(self, request: Request, seed: int) -> Prompt:
        tokens = self._chat.tokens(request)
        if not 0 < len(tokens) < self._window:
            problem = f"the prompt is empty or too long: {len(tokens)} tokens, of at most {self._window - 1}"
            raise Rejected(problem, too_long=True)
        return Prompt(request, tokens, torch.Generator().manual_seed(seed))

    def answer_some(self, waiting: Sequence[Prompt], deliver: Callable[[Prompt, Reply], None]) -> None:
        """Answer the oldest prompt and those most like it. Each reply is delivered as soon as it ends."""
        batch, prefix = self._next_batch(waiting)

        def choose(row: int, logits: torch.Tensor) -> int | None:
            prompt = batch[row]
            prompt.written.append(_sample(logits, prompt.request.temperature, prompt.random))
            if reply := self._finished(prompt):
                deliver(prompt, reply)
                return None
            return prompt.written[-1]

        self.decoder.decode([prompt.tokens for prompt in batch], prefix, choose)

    def _next_batch(self, waiting: Sequence[Prompt]) -> tuple[list[Prompt], int]:
        """Return the prompts to answer together, and the length of the prefix that they share."""
        oldest = waiting[0]
        if not self.decoder.batches:
            return [oldest], 0
        # Two prompts can share much by chance, so take the prefix that saves the most tokens in all.
        shared = sorted((shared_length(oldest.tokens, other.tokens) for other in waiting[1:]), reverse=True)
        prefix = max(shared, key=lambda n: n * sum(other >= n for other in shared), default=0)
        prefix = self.decoder.usable_prefix(oldest.tokens, prefix)
        ratio = PADDING if self.decoder.pads(prefix) else 1
        batch: list[Prompt] = []
        for prompt in sorted(waiting, key=lambda other: abs(len(other.tokens) - len(oldest.tokens))):
            lengths = [len(member.tokens) for member in (*batch, prompt)]
            is_similar_length = max(lengths) - prefix <= ratio * (min(lengths) - prefix) + SLACK
            has_prefix = prompt.tokens[:-1][:prefix] == oldest.tokens[:prefix]
            if not batch or (is_similar_length and has_prefix and sum(lengths) <= self._batch_tokens):
                batch.append(prompt)
        return batch, prefix

    def _finished(self, prompt: Prompt) -> Reply | None:
        """Return the reply, or None if the model has more to write."""
        request, written = prompt.request, prompt.written
        whole = self._tokenizer.decode(written, skip_special_tokens=True)
        text = cut_at_stop(whole, request.stop)
        if text != whole:
            stop_reason = "stop_sequence"
        elif written[-1] in self._ends:
            stop_reason = "end_turn"
        elif len(written) == request.max_tokens:
            stop_reason = "max_tokens"
        elif len(prompt.tokens) + len(written) >= self._window:
            stop_reason = "model_context_window_exceeded"
        else:
            return None
        usage = Usage(input_tokens=len(prompt.tokens), output_tokens=len(written))
        # A reply that was cut short may end in half a call, which must not be run.
        if stop_reason == "end_turn" and (found := self._chat.tool_calls(request, prompt.tokens, written)):
            return Reply(text=found.text, tool_calls=found.calls, stop_reason="tool_use", usage=usage)
        return Reply(text=text, stop_reason=stop_reason, usage=usage)


def _adjust_threads_between_layers(model: torch.nn.Module) -> None:
    """One pass over a long prompt can take minutes, and other work may start or end meanwhile."""
    for layers in model.modules():
        if isinstance(layers, torch.nn.ModuleList):
            for layer in layers:
                layer.register_forward_pre_hook(lambda *_: THREAD_COUNT.adjust())


def _multiply_with_onednn(model: torch.nn.Module) -> None:
    """MKL, which torch uses otherwise, takes twice as long on AMD processors."""
    for layer in model.modules():
        if type(layer) is torch.nn.Linear and layer.weight.dtype == torch.float32:
            layer.register_forward_pre_hook(lambda _, inputs: (inputs[0].to_mkldnn(),))
            layer.register_forward_hook(lambda _, inputs, output: output.to_dense())


def _sample(logits: torch.Tensor, temperature: float | None, random: torch.Generator) -> int:
    if not temperature or temperature < 1e-4:
        return int(logits.argmax())
    return int(torch.multinomial((logits.float().cpu() / temperature).softmax(-1), 1, generator=random))
