"""Change F1: is the stated change right? A report is the set of (finding, direction) that it states."""

from itertools import zip_longest
from math import isqrt

import numpy as np

from mrid.evaluation.bootstrap import Draws, Statistics, mean_of_defined, ratio
from mrid.evaluation.metrics.metric import Metric, ReportPairs, Score
from mrid.text.labels import ReportLabels
from mrid.text.vocabulary import DIRECTIONS, OPPOSITE

Stated = frozenset[tuple[str, str]]

UNSTATED = "unstated"
OUTCOMES = (*DIRECTIONS, UNSTATED)
IMPROVING, WORSENING = OUTCOMES.index("improving"), OUTCOMES.index("worsening")


def stated_changes(labels: ReportLabels) -> Stated:
    """Sides are ignored, so a finding that differs between sides has two directions."""
    return frozenset((change.finding, change.direction) for change in labels.changes)


def change_confusion(reference: Stated, prediction: Stated) -> np.ndarray:
    """Counts [reference outcome, predicted outcome], flattened. Each stated change is in exactly one cell."""
    counts = np.zeros((len(OUTCOMES), len(OUTCOMES)))
    for finding in {finding for finding, _ in reference | prediction}:
        true, predicted = ({way for name, way in side if name == finding} for side in (reference, prediction))
        cells = [(direction, direction) for direction in true & predicted]
        # With "stable" last, a reversal is never hidden by pairing one of its halves with it.
        missed, added = (
            sorted(rest, key=lambda direction: (direction == "stable", direction))
            for rest in (true - predicted, predicted - true)
        )
        for row, column in [*cells, *zip_longest(missed, added, fillvalue=UNSTATED)]:
            counts[OUTCOMES.index(row), OUTCOMES.index(column)] += 1
    return counts.ravel()


def change_metrics(totals: np.ndarray) -> Draws:
    confusion = totals.reshape(-1, len(OUTCOMES), len(OUTCOMES))
    matched = np.diagonal(confusion, axis1=1, axis2=2)[:, :-1]
    true, predicted = confusion[:, :-1].sum(axis=2), confusion[:, :, :-1].sum(axis=1)
    f1 = ratio(2 * matched.sum(axis=1), true.sum(axis=1) + predicted.sum(axis=1))
    reversals = confusion[:, IMPROVING, WORSENING] + confusion[:, WORSENING, IMPROVING]
    answered = confusion[:, [IMPROVING, WORSENING], :-1].sum(axis=(1, 2))
    has_truth = true.sum(axis=1) > 0
    return {
        "change_f1": np.where(has_truth, f1, np.nan),
        "change_precision": np.where(has_truth, ratio(matched.sum(axis=1), predicted.sum(axis=1)), np.nan),
        "change_recall": ratio(matched.sum(axis=1), true.sum(axis=1)),
        "change_macro_recall": mean_of_defined(ratio(matched, true)),
        "reversal_rate": ratio(reversals, answered),
    }


def named_confusion(counts: np.ndarray) -> dict[str, dict[str, int]]:
    """True outcome, then predicted outcome, to count. Nine counts have no `unstated`."""
    names = OUTCOMES[: isqrt(counts.size)]
    rows = counts.astype(int).reshape(len(names), -1).tolist()
    return {name: dict(zip(names, row, strict=True)) for name, row in zip(names, rows, strict=True)}


def stated_confusion(statistics: Statistics) -> dict[str, dict[str, int]]:
    """Of all the reports, or nothing if their changes were not measured."""
    return named_confusion(statistics["changes"].sum(axis=0)) if "changes" in statistics else {}


def stable_counts(report: Stated) -> tuple[int, int]:
    """How many of a report's stated changes are "stable", and how many there are."""
    return sum(direction == "stable" for _, direction in report), len(report)


def flipped_counts(forward: Stated, backward: Stated) -> tuple[int, int]:
    """How many of the forward report's improvements and worsenings the backward report turns round, of how many."""
    turned = {(finding, OPPOSITE[direction]) for finding, direction in forward if direction != "stable"}
    return len(turned & backward), len(turned)


def _statistics(pairs: ReportPairs) -> Statistics:
    return {"changes": np.array([change_confusion(*map(stated_changes, labels)) for labels in pairs.labels])}


CHANGE_F1 = Metric(
    "changes",
    {
        "change_f1": Score(
            "Change F1",
            "Whether the report says rightly which findings improved, stayed the same or worsened.",
            headline=True,
            undefined_because="no reference states a change",
        ),
        "change_precision": Score(
            "Change precision",
            "The share of the generated changes that the reference states too.",
            undefined_because="no reference, or no prediction, states a change",
        ),
        "change_recall": Score("Change recall", "The share of the reference's changes that were generated."),
        "change_macro_recall": Score(
            "Change macro recall", "Change recall with improving, stable and worsening weighted equally."
        ),
        "reversal_rate": Score(
            "Reversal rate",
            "Of the findings that improved or worsened and were given a direction, the share given the opposite one.",
            undefined_because="no prediction gives a direction to a finding that improved or worsened",
            lower_is_better=True,
        ),
    },
    _statistics,
    draws=lambda totals, _: change_metrics(totals["changes"]),
)
