"""Reports that need no model. A model has learned something only where it beats them."""

from collections import Counter
from collections.abc import Hashable, Sequence, Set
from itertools import pairwise

import numpy as np

from mrid.evaluation.cleaning import clean
from mrid.evaluation.metrics.clinical_efficacy import present
from mrid.evaluation.scorer import Scorer

TRAINING_REPORTS_CONSIDERED = 1000


def constant_reports(training_reports: Sequence[str], scorer: Scorer, seed: int) -> dict[str, str]:
    """The training reports that would score best on training text, by wording, by findings and by changes."""
    if not training_reports:
        return {}
    order = np.random.default_rng(seed).permutation(len(training_reports))
    sample = [training_reports[index] for index in order[:TRAINING_REPORTS_CONSIDERED]]
    return {
        "constant": sample[most_typical([set(pairwise(clean(report).split())) for report in sample])],
        "constant_clinical": sample[most_typical([present(findings) for findings in scorer.labelers.findings(sample)])],
        "constant_change": sample[most_typical(scorer.changes(sample))],
    }


def most_typical(sets: Sequence[Set[Hashable]]) -> int:
    """The index of the set with the best micro F1 when it is given as the answer for all of them."""
    frequency = Counter(item for items in sets for item in items)
    total = max(frequency.total(), 1)
    return int(np.argmax([sum(frequency[item] for item in items) / (len(sets) * len(items) + total) for items in sets]))


def shuffled(predictions: Sequence[str], seed: int) -> list[str]:
    """Give every study another one's prediction, as shuffling the images would."""
    order = np.random.default_rng(seed).permutation(len(predictions))
    donor = dict(zip(order, np.roll(order, 1), strict=True))
    return [predictions[donor[index]] for index in range(len(predictions))]
