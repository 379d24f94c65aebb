"""Which words masked report modelling hides (paper section 4.1)."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from mrid.text.vocabulary import CHEST, Vocabulary

WORD = re.compile(r"[^\W_]+")
CHANGE_TERM_RATE = 0.8
# A report's other words, by falling TF-IDF: the top 10%, 10-30%, 30-60%, and the rest.
BIN_EDGES = np.array([0.1, 0.3, 0.6])
BIN_RATES = np.array([0.8, 0.5, 0.2, 0.1])

Span = tuple[int, int]


def masking_table(training_texts: Iterable[str]) -> pd.DataFrame:
    """Each word of the training reports, with its inverse document frequency."""
    from sklearn.feature_extraction.text import TfidfVectorizer  # slow to import, and training does not need it

    vectorizer = TfidfVectorizer(token_pattern=WORD.pattern).fit(training_texts)
    return pd.DataFrame({"word": vectorizer.get_feature_names_out(), "idf": vectorizer.idf_})


class WordMasker:
    def __init__(self, table: pd.DataFrame, vocabulary: Vocabulary = CHEST) -> None:
        self._change_term = vocabulary.change_term
        self._idf = dict(zip(table["word"], table["idf"], strict=True))
        self._unseen_idf = max(self._idf.values())

    def rates(self, text: str) -> tuple[list[Span], np.ndarray]:
        """Where each change term and other word of `text` lies, and its chance of being masked."""
        terms = [match.span() for match in self._change_term.finditer(text)]
        matches = list(WORD.finditer(self._change_term.sub(lambda term: " " * len(term[0]), text)))
        words = [match[0].lower() for match in matches]
        counts = Counter(words)
        scores = np.array([counts[word] * self._idf.get(word, self._unseen_idf) for word in words])
        ranks = np.argsort(np.argsort(-scores, kind="stable"))
        word_rates = BIN_RATES[np.searchsorted(BIN_EDGES, (ranks + 0.5) / max(len(words), 1))]
        spans = terms + [match.span() for match in matches]
        return spans, np.concatenate([np.full(len(terms), CHANGE_TERM_RATE), word_rates])

    def draw(self, text: str, random: np.random.Generator) -> list[Span]:
        spans, rates = self.rates(text)
        return [spans[index] for index in np.flatnonzero(random.random(len(spans)) < rates)]
