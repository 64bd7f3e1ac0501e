"""Batched text generation with transformers, where each row has its own limits, temperature and seed."""

import copy
import threading
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import torch
import transformers

from meta_harness.models.base import cut_at_stop
from meta_harness.records.calls import Reply, Request, Usage
from meta_harness.records.errors import Rejected

BATCH_TOKENS = {"cpu": 8192, "accelerator": 32_768}
PADDING = 1.15
"""A batch takes prompts up to this many times the length of its shortest; padding is wasted work."""


@dataclass(eq=False)
class Prompt:
    request: Request
    tokens: list[int]
    seed: int


class Generator:
    def __init__(self, source: str, extra: Mapping[str, Any]) -> None:
        logging: Any = transformers.logging
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        self._device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        on_cpu = self._device.type == "cpu"
        self._batch_tokens = BATCH_TOKENS["cpu" if on_cpu else "accelerator"]
        loading = {"dtype": extra.get("dtype", "float32" if on_cpu else "auto")}
        pinned = {"revision": extra.get("revision", "main"), "trust_remote_code": False}
        self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(source, **pinned)
        self._model: Any = transformers.AutoModelForCausalLM.from_pretrained(source, **loading, **pinned)
        self._model.to(self._device).eval()
        if on_cpu and torch.backends.mkl.is_available():  # type: ignore[no-untyped-call]
            _multiply_with_onednn(self._model)
        self._prefix_states = PrefixStates(self._model)
        ends = self._model.generation_config.eos_token_id
        self._ends = {self._tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        self._window: int = getattr(self._model.config.get_text_config(), "max_position_embeddings", 1 << 20)

    def prompt(self, request: Request, seed: int) -> Prompt:
        if request.tools:
            raise Rejected("model=local does not take tools; serve the model and use model=openai")
        chat = [{"role": "system", "content": request.system}] if request.system else []
        chat += [{"role": message.role, "content": message.content} for message in request.messages]
        if self._tokenizer.chat_template:
            try:
                text = self._tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
            except jinja2.TemplateError as error:
                raise Rejected(f"the model's chat template refuses these messages: {error}") from None
        else:
            text = "\n\n".join(turn["content"] for turn in chat)
        tokens = self._tokenizer(text, add_special_tokens=not self._tokenizer.chat_template)["input_ids"]
        if not 0 < len(tokens) < self._window:
            problem = f"the prompt is empty or too long: {len(tokens)} tokens, of at most {self._window - 1}"
            raise Rejected(problem, too_long=True)
        return Prompt(request, tokens, seed)

    def answer_some(
        self, waiting: Sequence[Prompt], abort: threading.Event
    ) -> Iterator[tuple[Prompt, Reply]]:
        """Answer the oldest prompt and those most like it, each as soon as it ends."""
        if not waiting:
            return
        oldest = waiting[0]
        # Two prompts can share much by chance, so take the prefix that saves the most tokens in all.
        shared = sorted((shared_length(oldest.tokens, other.tokens) for other in waiting[1:]), reverse=True)
        prefix = max(shared, key=lambda n: n * sum(other >= n for other in shared), default=0)
        prefix = self._prefix_states.usable_length(oldest.tokens, prefix)
        batch: list[Prompt] = []
        for prompt in sorted(waiting, key=lambda other: abs(len(other.tokens) - len(oldest.tokens))):
            lengths = [len(member.tokens) for member in (*batch, prompt)]
            is_similar_length = max(lengths) - prefix <= PADDING * (min(lengths) - prefix) + 16
            has_prefix = prompt.tokens[:-1][:prefix] == oldest.tokens[:prefix]
            if not batch or (is_similar_length and has_prefix and sum(lengths) <= self._batch_tokens):
                batch.append(prompt)
        yield from self._generate(batch, prefix, abort)

    @torch.inference_mode()
    def _generate(
        self, batch: list[Prompt], prefix: int, abort: threading.Event
    ) -> Iterator[tuple[Prompt, Reply]]:
        """Padding goes between the shared prefix and the rest, so that every row ends in the same column."""
        width = max(len(prompt.tokens) for prompt in batch)
        gaps = [([0] * (width - len(prompt.tokens)), prompt.tokens[prefix:]) for prompt in batch]
        tokens = self._tensor([gap + rest for gap, rest in gaps])
        mask = self._tensor([[1] * prefix + gap + [1] * len(rest) for gap, rest in gaps])
        generators = {prompt: torch.Generator().manual_seed(prompt.seed) for prompt in batch}
        written: dict[Prompt, list[int]] = {prompt: [] for prompt in batch}
        cache = self._prefix_states.cache(batch[0].tokens[:prefix], len(batch))
        while not abort.is_set():
            positions = (mask.cumsum(-1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
            output = self._model(
                tokens, attention_mask=mask, position_ids=positions, cache=cache, logits_to_keep=1
            )
            unfinished = []
            for row, prompt in enumerate(batch):
                written[prompt].append(
                    _choose(output.logits[row, -1], prompt.request.temperature, generators[prompt])
                )
                if reply := self._finished(prompt, written[prompt]):
                    yield prompt, reply
                else:
                    unfinished.append(row)
            if not unfinished:
                return
            cache = output.cache
            if len(unfinished) < len(batch):
                cache.batch_select_indices(self._tensor(unfinished))
                batch, mask = [batch[row] for row in unfinished], mask[unfinished]
            tokens = self._tensor([written[prompt][-1:] for prompt in batch])
            mask = torch.cat([mask, torch.ones_like(tokens)], dim=1)

    def _tensor(self, values: list[Any]) -> torch.Tensor:
        return torch.tensor(values, device=self._device)

    def _finished(self, prompt: Prompt, written: list[int]) -> Reply | None:
        whole = self._tokenizer.decode(written, skip_special_tokens=True)
        text = cut_at_stop(whole, prompt.request.stop)
        endings = {
            "stop_sequence": text != whole,
            "end_turn": written[-1] in self._ends,
            "max_tokens": len(written) == prompt.request.max_tokens,
            "model_context_window_exceeded": len(prompt.tokens) + len(written) >= self._window,
        }
        usage = Usage(input_tokens=len(prompt.tokens), output_tokens=len(written))
        for stop_reason, applies in endings.items():
            if applies:
                return Reply(text=text, stop_reason=stop_reason, usage=usage)
        return None


def _multiply_with_onednn(model: torch.nn.Module) -> None:
    """MKL, which torch uses otherwise, takes twice as long on AMD processors."""
    for layer in model.modules():
        if type(layer) is torch.nn.Linear and layer.weight.dtype == torch.float32:
            layer.register_forward_pre_hook(lambda _, inputs: (inputs[0].to_mkldnn(),))
            layer.register_forward_hook(lambda _, inputs, output: output.to_dense())


def _choose(logits: torch.Tensor, temperature: float | None, generator: torch.Generator) -> int:
    if not temperature or temperature < 1e-4:
        return int(logits.argmax())
    return int(torch.multinomial((logits.float().cpu() / temperature).softmax(-1), 1, generator=generator))


SHORTEST_PREFIX = 32
PREFIXES_KEPT = 8


def shared_length(ours: Sequence[int], theirs: Sequence[int]) -> int:
    differences = (n for n, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b)
    return next(differences, min(len(ours), len(theirs)))


class PrefixStates:
    """Keeps the model's state after the prefixes that prompts share, such as instructions and examples."""

    def __init__(self, model: Any) -> None:
        config = model.config.get_text_config()
        kinds = set(getattr(config, "layer_types", None) or ()) - {"full_attention"}
        # Any other kind of layer would count the padding that follows a prefix.
        self._possible = not kinds and not getattr(config, "sliding_window", None)
        self._model = model
        self._kept: deque[tuple[list[int], Any]] = deque(maxlen=PREFIXES_KEPT)

    def usable_length(self, tokens: list[int], shared: int) -> int:
        """Return how much of a prompt to treat as its prefix, given what it shares with others that are waiting."""
        known = max((len(kept) for kept, _ in self._kept if tokens[: len(kept)] == kept), default=0)
        length = min(known if shared < known + SHORTEST_PREFIX and known else shared, len(tokens) - 1)
        return length if self._possible and length >= SHORTEST_PREFIX else 0

    def cache(self, prefix: list[int], rows: int) -> Any:
        if not prefix:
            return None
        state = next((state for kept, state in self._kept if kept == prefix), None)
        if state is None:
            tokens = torch.tensor([prefix], device=self._model.device)
            state = self._model(tokens, use_cache=True, logits_to_keep=1).cache
            self._kept.append((prefix, state))
        state = copy.deepcopy(state)
        state.batch_repeat_interleave(rows)
        return state
