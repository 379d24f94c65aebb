"""The two keyword metrics that other papers report. Neither knows which finding changed, nor about negation."""

import re

import numpy as np

from mrid.evaluation.bootstrap import Draws, Statistics, ratio
from mrid.evaluation.metrics.metric import Metric, ReportPairs, Score

# The list that RECAP, Libra and RadEval share.
KEYWORD_LIST = """
    bigger change cleared constant decrease decreased decreasing elevated elevation enlarged enlargement enlarging
    expanded greater growing improved improvement improving increase increased increasing larger new persistence
    persistent persisting progression progressive reduced removal resolution resolved resolving smaller stability
    stable stably unchanged unfolded worse worsen worsened worsening unaltered
"""
KEYWORDS = frozenset(KEYWORD_LIST.split())
EPSILON = 1e-10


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
