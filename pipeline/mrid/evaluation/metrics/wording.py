"""Scores of shared words, as other papers compute them. None knows which finding changed, nor about negation.

BLEU and ROUGE-L equal pycocoevalcap's. TEM and temporal F1 look only at the words of change.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from pycocoevalcap.bleu.bleu_scorer import cook_refs, cook_test

from mrid.evaluation.bootstrap import Draws, Statistics, ratio
from mrid.evaluation.metrics.metric import Metric, ReportPairs, Score

ORDERS = 4
# pycocoevalcap adds these to numerators and denominators.
TINY, SMALL = 1e-15, 1e-9
BETA = 1.2  # how much more ROUGE-L weighs recall than precision
# The list that RECAP, Libra and RadEval share.
KEYWORD_LIST = """
    bigger change cleared constant decrease decreased decreasing elevated elevation enlarged enlargement enlarging
    expanded greater growing improved improvement improving increase increased increasing larger new persistence
    persistent persisting progression progressive reduced removal resolution resolved resolving smaller stability
    stable stably unchanged unfolded worse worsen worsened worsening unaltered
"""
KEYWORDS = frozenset(KEYWORD_LIST.split())
EPSILON = 1e-10


def bleu_statistics(reference: str, prediction: str) -> list[float]:
    """Both lengths, then the n-grams proposed and the n-grams matched, of two cleaned reports."""
    counts = cook_test(prediction, cook_refs([reference], n=ORDERS), eff="closest", n=ORDERS)
    return [counts["testlen"], counts["reflen"], *counts["guess"], *counts["correct"]]


def bleu(totals: np.ndarray) -> Draws:
    """Corpus-level BLEU-1 to BLEU-4."""
    proposed, matched = totals[:, 2 : 2 + ORDERS], totals[:, 2 + ORDERS :]
    brevity = np.exp(np.minimum(0, 1 - (totals[:, 1] + SMALL) / (totals[:, 0] + TINY)))
    products = np.cumprod((matched + TINY) / (proposed + SMALL), axis=1)
    return {f"bleu{order}": brevity * products[:, order - 1] ** (1 / order) for order in range(1, ORDERS + 1)}


BLEU = Metric(
    "bleu",
    {
        f"bleu{order}": Score(
            f"BLEU-{order}",
            f"Wording: how many of the generated {units} are in the reference, with a penalty for a short report.",
            headline=order in (1, ORDERS),
        )
        for order, units in enumerate(["words", *(f"runs of up to {size} words" for size in (2, 3, 4))], start=1)
    },
    statistics=lambda pairs: {"bleu": np.array([bleu_statistics(*pair) for pair in pairs.cleaned], dtype=float)},
    draws=lambda totals, _: bleu(totals["bleu"]),
)


def rouge_l(reference: str, prediction: str) -> float:
    """pycocoevalcap's own has a table of every pair of words, which takes gigabytes for two long reports."""
    true, written = reference.split(" "), prediction.split(" ")
    if not (common := _longest_common_subsequence(true, written)):
        return 0.0
    precision, recall = common / len(written), common / len(true)
    return (1 + BETA**2) * precision * recall / (recall + BETA**2 * precision)


def _longest_common_subsequence(first: Sequence[str], second: Sequence[str]) -> int:
    """A row of the usual table is one integer, with a zero bit at each word of `first` where the length goes up."""
    places: defaultdict[str, int] = defaultdict(int)
    for place, word in enumerate(first):
        places[word] |= 1 << place
    row = every_place = (1 << len(first)) - 1
    for word in second:
        matches = row & places[word]
        row = ((row + matches) | (row - matches)) & every_place
    return len(first) - row.bit_count()


ROUGE_L = Metric.mean(
    "rouge_l",
    Score("ROUGE-L", "Wording: the longest sequence of words that both reports have in the same order.", headline=True),
    lambda pairs: [rouge_l(*pair) for pair in pairs.cleaned],
)


def tem_statistics(reference: str, prediction: str) -> list[float]:
    """Keywords shared, predicted and true, in two cleaned reports."""
    true, predicted = KEYWORDS.intersection(reference.split()), KEYWORDS.intersection(prediction.split())
    return [len(true & predicted), len(predicted), len(true)]


def tem(totals: np.ndarray) -> Draws:
    """Temporal entity matching as RECAP computes it: pooled, with its floors on the denominators."""
    shared, predicted, true = totals.T
    precision, recall = shared / np.maximum(predicted, 1), shared / np.maximum(true, 1)
    f1 = ratio(2 * precision * recall, np.maximum(precision + recall, 0.1))
    return {"tem": np.where(true > 0, f1, np.nan)}


def temporal_f1(reference: str, prediction: str) -> float:
    """Libra's temporal F1 of two raw reports. Two reports without keywords score 1."""
    true, predicted = _libra_keywords(reference), _libra_keywords(prediction)
    if not true:
        return EPSILON if predicted else 1.0
    shared = len(true & predicted) + EPSILON
    precision, recall = shared / (len(predicted) + EPSILON), shared / (len(true) + EPSILON)
    return 2 * precision * recall / (precision + recall + EPSILON)


def _libra_keywords(report: str) -> frozenset[str]:
    text = re.sub(r"[^\w\s.,:;()]", "", re.sub(r"[_-]", " ", report))
    return KEYWORDS.intersection(re.findall(r"\w+", text.lower()))


def _tem_statistics(pairs: ReportPairs) -> Statistics:
    pairs.require_language()
    return {"tem": np.array([tem_statistics(*pair) for pair in pairs.cleaned], dtype=float)}


def _temporal_f1s(pairs: ReportPairs) -> list[float]:
    pairs.require_language()
    return [temporal_f1(*pair) for pair in pairs.texts]


TEM = Metric(
    "tem",
    {
        "tem": Score(
            "TEM (RECAP)",
            'Temporal entity matching: F1 over 44 words of change, such as "increased", whatever they describe.',
            undefined_because="no reference has a temporal keyword",
        )
    },
    statistics=_tem_statistics,
    draws=lambda totals, _: tem(totals["tem"]),
)
TEMPORAL_F1 = Metric.mean(
    "temporal_f1",
    Score("Temporal F1 (Libra)", "F1 over 44 words of change, report by report. Two reports with none score 1."),
    _temporal_f1s,
)
