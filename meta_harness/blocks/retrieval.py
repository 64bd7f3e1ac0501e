"""Index(texts).nearest(query, count): positions of the most similar texts, in any language. Examples() does
the same for train rows: .add(examples), then .nearest(query, count=None) gives the rows, most similar first.
"""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
WORD = r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+|[^\w\s]"


class Index:
    """TF-IDF and cosine similarity. Build it in `learn`: every item then shares it for free."""

    def __init__(self, texts: Sequence[str], by: Literal["words", "characters"] = "words") -> None:
        if by == "words":
            self._vectorizer = TfidfVectorizer(token_pattern=WORD, ngram_range=(1, 2), sublinear_tf=True)
        else:
            self._vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
        self._by_term = self._vectorizer.fit_transform(texts).T.tocsr() if texts else None

    def similarities(self, query: str) -> list[float]:
        """From 0 to 1, for each text in order."""
        if self._by_term is None:
            return []
        return list((self._vectorizer.transform([query]) @ self._by_term).toarray()[0].tolist())

    def nearest(self, query: str, count: int | None) -> list[int]:
        """Positions in `texts`, most similar first."""
        return list(np.argsort(np.negative(self.similarities(query)), kind="stable")[:count].tolist())


class Examples:
    """The train rows that have a target, found by their inputs. It starts empty, as online learning does."""

    def __init__(self, by: Literal["words", "characters"] = "words") -> None:
        self._by = by
        self._examples: list[Any] = []
        self._index = Index([])

    def add(self, examples: Sequence[Any]) -> None:
        """Indexes every row afresh, so add many at a time."""
        self._examples += [example for example in examples if example.target]
        self._index = Index([example.input for example in self._examples], self._by)

    def nearest(self, query: str, count: int | None = None) -> list[Any]:
        return [self._examples[position] for position in self._index.nearest(query, count)]
