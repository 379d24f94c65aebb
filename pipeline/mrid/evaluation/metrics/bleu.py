"""BLEU, from pycocoevalcap's per-report counts."""

import numpy as np
from pycocoevalcap.bleu.bleu_scorer import cook_refs, cook_test

from mrid.evaluation.bootstrap import Draws
from mrid.evaluation.metrics.metric import Metric, Score

ORDERS = 4
# pycocoevalcap adds these to numerators and denominators.
TINY, SMALL = 1e-15, 1e-9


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
