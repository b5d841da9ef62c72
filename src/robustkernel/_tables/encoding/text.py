"""Free text: sparse TF-IDF rows of unit length, which are never scaled column by column."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from robustkernel._tables.cells import GAPS
from robustkernel._tables.column import Column
from robustkernel._tables.encoding.categories import commonest
from robustkernel._tables.encoding.scaling import Scaling
from robustkernel._tables.messages import counted, quoted

MOST_TERMS = 100_000
# Chinese and Japanese put no spaces between words, so each of their characters counts as one.
UNSPACED = re.compile("([\u3040-\u30ff\u3400-\u9fff])")
# Nor do Thai, Lao, Burmese and Khmer, whose words have several letters.
RUN_ON = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]")
# Not \w, which would cut words at the vowel signs and accents of many scripts.
_WORD = r"[^\s!-/:-@\[-`{-~\u2000-\u206f\u3000-\u303f]+"


@dataclass(frozen=True, eq=False)
class TextEncoder:
    """As ``TfidfVectorizer(sublinear_tf=True)``. The `terms` are words, or `pieces` of them."""

    name: str
    pieces: bool
    terms: tuple[str, ...]
    idf: NDArray

    @property
    def width(self) -> int:
        return len(self.terms) or 1  # a view needs a column, even if no two rows share a term

    def transform(self, column: Column) -> sparse.csr_array:
        if not (self.terms and len(column.rows)):
            return sparse.csr_array((len(column.rows), self.width))
        X = sparse.csr_array(self._counter.transform(_documents(column)))
        X.data = (1 + np.log(X.data)) * self.idf[X.indices]
        return normalize(X, copy=False)[column.texts.codes]

    def words(self, text: str) -> dict[str, list[int]]:
        """Each distinct word of a text, and the positions of its terms."""
        if not self.terms:
            return {}
        analyze, known = self._counter.build_analyzer(), self._counter.vocabulary_
        words = dict.fromkeys(_prepared(text).split())
        return {word: [known[term] for term in analyze(word) if term in known] for word in words}

    @cached_property
    def _counter(self) -> CountVectorizer:
        return CountVectorizer(analyzer=_analyzer(self.pieces), vocabulary=self.terms).fit([])


@dataclass(frozen=True, eq=False)
class TextSummary:
    """`sizes` is the weight of the rows that have each term."""

    name: str
    pieces: bool
    weight: float
    sizes: Mapping[str, float]

    @classmethod
    def of(cls, column: Column, weights: NDArray, pieces: bool) -> Self:
        documents, analyze = _documents(column), _analyzer(pieces)
        if not any(map(analyze, documents)):
            return cls(column.name, pieces, weights.sum(), {})
        counter = CountVectorizer(analyzer=analyze, binary=True)
        sizes = np.bincount(column.texts.codes, weights) @ counter.fit_transform(documents)
        terms = zip(counter.get_feature_names_out(), sizes.tolist(), strict=True)
        return cls(column.name, pieces, weights.sum(), dict(terms))

    def __add__(self, other: Self) -> "TextSummary":
        sizes = Counter(self.sizes) + Counter(other.sizes)
        return TextSummary(self.name, self.pieces, self.weight + other.weight, sizes)

    @cached_property
    def terms(self) -> tuple[str, ...]:
        return tuple(sorted(commonest(self.sizes, MOST_TERMS)))

    @property
    def varies(self) -> bool:
        return any(self.sizes[term] < self.weight for term in self.terms)

    def note(self) -> str:
        terms = counted(len(self.terms), "word part" if self.pieces else "word")
        return f"Encoded the free text in {quoted(self.name)} as TF-IDF of {terms}."

    def encoder(self, scaling: Scaling = Scaling.STANDARD) -> TextEncoder:
        sizes = np.array([self.sizes[term] for term in self.terms])
        idf = 1 + np.log((1 + self.weight) / (1 + sizes))
        return TextEncoder(self.name, self.pieces, self.terms, idf)


def _documents(column: Column) -> list[str]:
    return ["" if text in GAPS else text for text in column.texts.values]


def _analyzer(pieces: bool) -> Callable[[str], list[str]]:
    """Saved models depend on how text is cut into terms, so a change needs a migration."""
    kind = {"analyzer": "char_wb", "ngram_range": (3, 5)} if pieces else {"token_pattern": _WORD}
    return CountVectorizer(preprocessor=_prepared, **kind).build_analyzer()


def _prepared(text: str) -> str:
    return UNSPACED.sub(r" \1 ", text.lower())
