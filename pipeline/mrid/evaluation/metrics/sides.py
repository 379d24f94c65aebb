"""Scores that count sides: a finding or a change that is put on the wrong side is wrong."""

from collections.abc import Hashable, Mapping

import numpy as np

from mrid.evaluation.bootstrap import Draws, Statistics, Totals, ratio
from mrid.evaluation.metrics.clinical_efficacy import present
from mrid.evaluation.metrics.metric import Metric, ReportPairs, Score
from mrid.text.labels import BILATERAL, ReportLabels

Placed = Mapping[Hashable, str | None]  # what a report states, and on which side


def placed_findings(labels: ReportLabels) -> Placed:
    return {finding: labels.sides.get(finding) for finding in present(labels.findings)}


def placed_changes(labels: ReportLabels) -> Placed:
    """A change with no side of its own is on its finding's side, as in "Left effusion. It has grown"."""
    placed: dict[Hashable, str | None] = {}
    for change in labels.changes:
        key, side = (change.finding, change.direction), change.side or labels.sides.get(change.finding)
        earlier = placed.get(key)
        placed[key] = BILATERAL if side and earlier and side != earlier else side or earlier
    return placed


def side_counts(reference: Placed, prediction: Placed) -> list[int]:
    """How many statements match, are predicted and are true; then, of those with a true side, how many have it.

    Where the reference gives no side, any will do. Where it gives one, leaving the side out is wrong too.
    """
    shared = reference.keys() & prediction.keys()
    sided = [reference[key] == prediction[key] for key in shared if reference[key]]
    return [len(shared) - sided.count(False), len(prediction), len(reference), sum(sided), len(sided)]


def _statistics(pairs: ReportPairs) -> Statistics:
    return {
        f"sides.{name}": np.array([side_counts(*map(placed, labels)) for labels in pairs.labels], dtype=float)
        for name, placed in (("findings", placed_findings), ("changes", placed_changes))
    }


def _draws(totals: Totals) -> Draws:
    findings, changes = totals["sides.findings"], totals["sides.changes"]
    return {"sided_f1": _f1(findings), "sided_change_f1": _f1(changes), "side_accuracy": ratio(*findings[:, 3:].T)}


def _f1(counts: np.ndarray) -> np.ndarray:
    matched, predicted, true = counts[:, :3].T
    return np.where(true > 0, ratio(2 * matched, predicted + true), np.nan)


SIDES = Metric(
    "sides",
    {
        "sided_f1": Score(
            "Sided F1",
            "Whether both reports name the same findings on the same sides, as the rule labeler reads them.",
            headline=True,
            undefined_because="no reference states a finding",
        ),
        "sided_change_f1": Score(
            "Sided change F1",
            "Change F1, with a change on the wrong side counted as wrong.",
            undefined_because="no reference states a change",
        ),
        "side_accuracy": Score(
            "Side accuracy",
            "Of the findings that both reports name and the reference places, the share on the reference's side.",
            undefined_because="no finding that both reports name has a side in the reference",
        ),
    },
    _statistics,
    draws=lambda totals, _: _draws(totals),
)
