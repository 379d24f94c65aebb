"""ROUGE-L, from pycocoevalcap."""

from pycocoevalcap.rouge.rouge import Rouge

from mrid.evaluation.metrics.metric import Metric, Score


def rouge_l(reference: str, prediction: str) -> float:
    return Rouge().calc_score([prediction], [reference])


ROUGE_L = Metric.mean(
    "rouge_l",
    Score("ROUGE-L", "Wording: the longest sequence of words that both reports have in the same order.", headline=True),
    lambda pairs: [rouge_l(*pair) for pair in pairs.cleaned],
)
