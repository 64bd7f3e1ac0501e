"""Index(texts).nearest(query, count): positions of the most similar texts, in any language. Examples() does
the same for train rows: .add(examples), then .nearest(query, count=None) gives the rows, most similar first.
"""

import re
from array import array
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal

import numpy as np

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+|[^\w\s]")


class Index:
    """TF-IDF and cosine similarity, on unstemmed words and pairs of words, or with `by="characters"` on runs of
    two to five characters. Build it in `learn`: every item then shares it for free.

    It gives the similarities of scikit-learn's `TfidfVectorizer(sublinear_tf=True)`. It does not import that,
    because each item is a fork, and a fork takes several times as long once scikit-learn is loaded.
    """

    def __init__(self, texts: Sequence[str], by: Literal["words", "characters"] = "words") -> None:
        self._terms_of = _words_and_pairs if by == "words" else _runs_of_characters
        self._size = len(texts)
        self._ids: dict[str, int] = {}
        # There is one entry for each distinct term of each text.
        positions, terms, counts = array("i"), array("i"), array("i")
        for position, text in enumerate(texts):
            counted = Counter(self._terms_of(text))
            positions.extend([position] * len(counted))
            terms.extend([self._ids.setdefault(term, len(self._ids)) for term in counted])
            counts.extend(counted.values())
        texts_with_term = np.bincount(terms)
        self._idf = np.log((1 + self._size) / (1 + texts_with_term)) + 1
        weights = self._weigh(terms, counts)
        weights /= np.sqrt(np.bincount(positions, weights**2))[positions]
        by_term = np.argsort(terms, kind="stable")
        self._positions, self._weights = np.asarray(positions)[by_term], weights[by_term]
        self._first_entry = np.concatenate([[0], np.cumsum(texts_with_term)])

    def similarities(self, query: str) -> list[float]:
        """From 0 to 1, for each text in order."""
        return list(self._similarities(query).tolist())

    def nearest(self, query: str, count: int | None) -> list[int]:
        """Positions in `texts`, most similar first."""
        return list(np.argsort(-self._similarities(query), kind="stable")[:count].tolist())

    def _similarities(self, query: str) -> Any:
        counted = Counter(self._ids[term] for term in self._terms_of(query) if term in self._ids)
        weights = self._weigh(list(counted), list(counted.values()))
        similarities = np.zeros(self._size)
        for term, weight in zip(counted, weights / np.sqrt(np.sum(weights**2)), strict=True):
            entries = slice(self._first_entry[term], self._first_entry[term + 1])
            similarities[self._positions[entries]] += weight * self._weights[entries]
        return similarities

    def _weigh(self, terms: Sequence[int], counts: Sequence[int]) -> Any:
        return (1 + np.log(counts)) * self._idf[np.asarray(terms, dtype=int)]


def _words_and_pairs(text: str) -> list[str]:
    words = WORD.findall(text.lower())
    return words + [f"{first} {second}" for first, second in pairwise(words)]


def _runs_of_characters(text: str) -> list[str]:
    """Return each run of two to five characters within a word, which has a space at each end."""
    words = [f" {word} " for word in text.lower().split()]
    return [
        word[start : start + length]
        for word in words
        for length in range(2, 6)
        for start in range(len(word) - length + 1)
    ]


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
