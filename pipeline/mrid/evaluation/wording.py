"""R2Gen's text cleaning, and BLEU and ROUGE-L from pycocoevalcap's per-report counts."""

import re

import numpy as np
from pycocoevalcap.bleu.bleu_scorer import cook_refs, cook_test
from pycocoevalcap.rouge.rouge import Rouge

from mrid.evaluation.bootstrap import Draws

LIST_MARKS = [f"{before} {number}. " for before in (".", "") for number in "2345"]
PUNCTUATION = str.maketrans("", "", "\"/\\'!%&()*+,.:;<=>?@[]^_{}")
ORDERS = 4
# pycocoevalcap adds these to numerators and denominators.
TINY, SMALL = 1e-15, 1e-9


def clean(report: str) -> str:
    """Clean as R2Gen does, quirks included ("3.5 cm" becomes "35 cm"), so that scores compare with published ones.

    The result is one line with single spaces and without METEOR's field separator.
    """
    text = re.sub(r"\.+", ".", re.sub(r"\s+", " ", report)).replace("1. ", "")
    for mark in LIST_MARKS:
        text = text.replace(mark, ". ")
    sentences = [sentence.translate(PUNCTUATION) for sentence in text.strip().lower().split(". ")]
    return " ".join((" . ".join(sentences) + " .").replace("|||", "").split())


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


def rouge_l(reference: str, prediction: str) -> float:
    return Rouge().calc_score([prediction], [reference])
