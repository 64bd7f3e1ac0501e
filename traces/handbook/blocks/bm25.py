"""BM25(texts).nearest(query, count): positions of the best matches in a large corpus, LaTeX and Chinese too."""

import re
from array import array
from collections.abc import Iterable

import bm25s
import numpy as np

# A LaTeX command, one Chinese or Japanese character, a word, or an operator.
TOKEN = re.compile(r"\\[a-z]+|[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+|[=^<>!%]")


class BM25:
    """Words are lower-cased, and neither stemmed nor dropped. Build it in `__init__` or `learn`: every item then
    shares it for free. The texts are not kept.
    """

    def __init__(self, texts: Iterable[str]) -> None:
        self._ids: dict[str, int] = {}
        # Four bytes a token, where lists of strings would take about sixty.
        documents = [
            array("i", [self._ids.setdefault(token, len(self._ids)) for token in _tokens(text)])
            for text in texts
        ]
        self._index = bm25s.BM25(csc_backend="scipy")
        if self._ids:
            self._index.index((documents, self._ids), create_empty_token=False, show_progress=False)

    def nearest(self, query: str, count: int) -> list[int]:
        """Best first. A text that shares no token with the query is never returned."""
        known = [self._ids[token] for token in _tokens(query) if token in self._ids]
        if not known:
            return []
        scores = self._index.get_scores_from_ids(known)
        best = np.argsort(-scores, kind="stable")[:count]
        return [int(position) for position in best if scores[position] > 0]


def _tokens(text: str) -> list[str]:
    return TOKEN.findall(text.lower())
