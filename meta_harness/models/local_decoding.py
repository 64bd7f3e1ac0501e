"""Runs a transformers model over several prompts at once, with the shortcuts that its architecture allows.

The shortcuts are batching, padding, and going on from the kept state of a shared prefix. Some architectures give
wrong logits under one of them without raising an error, so each is tried on the model when it is loaded.
"""

import copy
import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import torch

Choose = Callable[[int, torch.Tensor], int | None]
"""Takes a row's number and its logits. Returns the row's next token, or None when the row is finished."""

SHORTEST_PREFIX = 32
PREFIXES_KEPT = 8
PADDABLE_LAYERS = {"full_attention", "sliding_attention", "linear_attention", "conv", "hybrid"}
WINDOW_SETTINGS = ("sliding_window", "window_size", "attention_chunk_size")


class Decoder:
    def __init__(self, model: Any, abort: threading.Event) -> None:
        self._model = model
        self._abort = abort
        self._kept: deque[tuple[list[int], Any]] = deque(maxlen=PREFIXES_KEPT)
        config = model.config.get_text_config()
        layers = set(getattr(config, "layer_types", None) or ())
        has_window = any(getattr(config, name, None) for name in WINDOW_SETTINGS)

        trial = _Trial(model, self._decode_together)
        # A trial is shorter than a real window, so it cannot show that a window counts the padding inside it.
        may_pad_inside = layers <= {"full_attention"} and not has_window
        self._pads_inside = may_pad_inside and trial.passes(prefix=True, padded=True)
        self.shares_prefixes = self._pads_inside or trial.passes(prefix=True, padded=False)
        self._pads_in_front = layers <= PADDABLE_LAYERS and trial.passes(prefix=False, padded=True)
        self.batches = self.shares_prefixes or self._pads_in_front or trial.passes(prefix=False, padded=False)
        self._kept.clear()

    def pads(self, prefix: int) -> bool:
        """Return whether rows that share a prefix of this length can be padded to end in the same column."""
        return self._pads_inside if prefix else self._pads_in_front

    def usable_prefix(self, tokens: list[int], shared: int) -> int:
        """Return how much of a prompt to treat as its prefix, given what it shares with others that are waiting."""
        known = max((len(kept) for kept, _ in self._kept if tokens[: len(kept)] == kept), default=0)
        is_known_enough = known > 0 and shared < known + SHORTEST_PREFIX
        length = min(known if is_known_enough else shared, len(tokens) - 1)
        return length if self.shares_prefixes and length >= SHORTEST_PREFIX else 0

    def decode(self, prompts: Sequence[list[int]], prefix: int, choose: Choose) -> None:
        """Continue each prompt until `choose` ends it. All of them begin with the same `prefix` tokens."""
        if self.batches:
            self._decode_together(prompts, prefix, self.pads(prefix), choose)
        else:
            for row, prompt in enumerate(prompts):
                self._decode_alone(row, prompt, choose)

    @torch.inference_mode()
    def _decode_together(
        self, prompts: Sequence[list[int]], prefix: int, padded: bool, choose: Choose
    ) -> None:
        """Padding goes between the prefix and the rest, so that every row ends in the same column.

        Without padding, the first pass reads as far as the shortest prompt goes. The longer ones then read their
        remaining tokens one at a time, while the shorter ones already write.
        """
        lengths = [len(prompt) for prompt in prompts]
        width = max(lengths) if padded else min(lengths)
        gaps = [([0] * (width - len(prompt)), prompt[prefix:width]) for prompt in prompts]
        tokens = self._tensor([gap + rest for gap, rest in gaps])
        mask = self._tensor([[1] * prefix + gap + [1] * len(rest) for gap, rest in gaps])
        unread = {row: deque(prompt[width:]) for row, prompt in enumerate(prompts)}
        cache = self._state_after(prompts[0][:prefix], len(prompts))
        while not self._abort.is_set():
            output = self._model(
                tokens,
                attention_mask=mask if padded else None,
                position_ids=(mask.cumsum(-1) - 1).clamp(min=0)[:, -tokens.shape[1] :],
                cache=cache,
                use_cache=True,
                logits_to_keep=1,
            )
            rows = list(unread)
            following = [
                unread[row].popleft() if unread[row] else choose(row, logits[-1])
                for row, logits in zip(rows, output.logits, strict=True)
            ]
            going_on = [place for place, token in enumerate(following) if token is not None]
            if not going_on:
                return
            cache = output.cache
            if len(going_on) < len(rows):
                # This is the one way to select rows that every kind of cache layer has.
                cache.reorder_cache(self._tensor(going_on))
                unread, mask = {rows[place]: unread[rows[place]] for place in going_on}, mask[going_on]
            tokens = self._tensor([[following[place]] for place in going_on])
            mask = torch.cat([mask, torch.ones_like(tokens)], dim=1)

    def _state_after(self, prefix: list[int], rows: int) -> Any:
        if not prefix:
            return None
        state = next((state for kept, state in self._kept if kept == prefix), None)
        if state is None:
            state = self._model(self._tensor([prefix]), use_cache=True, logits_to_keep=1).cache
            self._kept.append((prefix, state))
        state = copy.deepcopy(state)
        state.reorder_cache(self._tensor([0] * rows))
        return state

    def _decode_alone(self, row: int, prompt: list[int], choose: Choose) -> None:
        """Leave the loop to `generate`, which knows the models that keep their state in a way of their own."""
        finished = False

        def force_choice(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            nonlocal finished
            token = None if finished else choose(row, logits[0])
            finished = token is None or self._abort.is_set()
            return torch.zeros_like(logits).index_fill(1, self._tensor([token or 0]), 1)

        self._model.generate(
            self._tensor([prompt]),
            attention_mask=self._tensor([[1] * len(prompt)]),
            logits_processor=[force_choice],
            stopping_criteria=[lambda *_, **__: self._tensor([finished])],
            max_new_tokens=1 << 20,
            cache_implementation=None,  # A static cache would be made for all of those tokens.
            # The model's own defaults must not change the logits or end the row.
            do_sample=False,
            num_beams=1,
            repetition_penalty=1.0,
            eos_token_id=None,
        )

    def _tensor(self, values: list[Any]) -> torch.Tensor:
        return torch.tensor(values, device=self._model.device)


class _Trial:
    """Checks that a shortcut gives the logits that one plain pass over the whole text gives."""

    PREFIX = 6
    LENGTHS = (9, 12)
    STEPS = (1, 2)
    """The second row goes on after the first has left the batch."""

    @torch.inference_mode()
    def __init__(self, model: Any, decode: Callable[[list[list[int]], int, bool, Choose], None]) -> None:
        self._decode = decode
        vocabulary = model.get_input_embeddings().num_embeddings
        texts = torch.randint(vocabulary, (2, 16), generator=torch.Generator().manual_seed(0))
        texts[1, : self.PREFIX] = texts[0, : self.PREFIX]
        self._texts: list[list[int]] = texts.tolist()
        self._expected = model(texts.to(model.device)).logits.float()
        self._tolerance = max(1e-3, 8 * torch.finfo(model.dtype).eps)

    def passes(self, *, prefix: bool, padded: bool) -> bool:
        lengths = list(self.LENGTHS)
        agreements: list[bool] = []

        def compare(row: int, logits: torch.Tensor) -> int | None:
            expected = self._expected[row, lengths[row] - 1]
            agreements.append(bool((logits - expected).std() <= self._tolerance * expected.std()))
            lengths[row] += 1
            is_finished = lengths[row] == self.LENGTHS[row] + self.STEPS[row]
            return None if is_finished else self._texts[row][lengths[row] - 1]

        prompts = [text[:length] for text, length in zip(self._texts, self.LENGTHS, strict=True)]
        try:
            self._decode(prompts, self.PREFIX if prefix else 0, padded, compare)
        except Exception:  # Each architecture fails in its own way at what it does not support.
            return False
        return all(agreements)
