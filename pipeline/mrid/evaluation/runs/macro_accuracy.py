"""Progression classification, scored as MS-CXR-T is: mean recall over the directions, per finding."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mrid.errors import MridError
from mrid.evaluation.bootstrap import Bootstrap, Draws, Statistics, Totals, mean_of_defined, ratio
from mrid.evaluation.results import Scored
from mrid.text.vocabulary import DIRECTIONS, OPPOSITE, PROGRESSION_FINDINGS

PAIR = ["image_id", "prior_image_id"]
LABEL = [*PAIR, "finding"]
CHANCE = round(1 / len(DIRECTIONS), 6)
CONFUSION = (len(DIRECTIONS), len(DIRECTIONS))  # true, predicted; there is one for each finding


class ScoredDirections(Scored):
    """A classifier's answers, with the statistics that `progression_statistics` gives."""

    def _draw(self, bootstrap: Bootstrap) -> Draws:
        return progression_metrics(bootstrap.totals(self.statistics, self.patient_ids), self.observations.progression)


def with_predictions(rows: pd.DataFrame) -> pd.DataFrame:
    """Add `predicted`, the likeliest direction."""
    probabilities = rows[list(DIRECTIONS)].to_numpy(dtype=float)
    if broken := int((~np.isfinite(probabilities)).any(axis=1).sum()):
        raise MridError(f"{broken} progression predictions are not numbers. The model diverged: train it again.")
    return rows.assign(predicted=np.array(DIRECTIONS)[probabilities.argmax(axis=1)])


def unscorable_findings(rows: pd.DataFrame) -> dict[str, str]:
    """The findings on which a constant answer could score well, or no interval could be drawn, with the reason."""
    reasons = {}
    for finding, labels in rows.groupby("finding"):
        if lacking := [direction for direction in DIRECTIONS if direction not in set(labels["direction"])]:
            reasons[str(finding)] = f"none of its {len(labels):,} labels is {' or '.join(lacking)}"
        elif labels["patient_id"].nunique() < 2:
            reasons[str(finding)] = f"its {len(labels):,} labels all come from one patient"
    return reasons


def confusion_cells(rows: pd.DataFrame, findings: Sequence[str]) -> np.ndarray:
    """For each label, a 1 in its cell of [finding, true direction, predicted direction], flattened."""
    shape = (len(findings), *CONFUSION)
    places = [
        np.array([names.index(name) for name in rows[column]], dtype=int)
        for column, names in (("finding", findings), ("direction", DIRECTIONS), ("predicted", DIRECTIONS))
    ]
    return np.eye(math.prod(shape))[np.ravel_multi_index(places, shape)]


def progression_statistics(rows: pd.DataFrame, findings: Sequence[str] = PROGRESSION_FINDINGS) -> Statistics:
    """Each label's cell, and the same for pairs whose findings go different ways. Unscorable labels count nowhere."""
    cells = confusion_cells(rows, findings)
    mixed = rows.groupby(PAIR)["direction"].transform("nunique").to_numpy() > 1
    return {
        key: cells * (chosen & ~rows["finding"].isin(unscorable_findings(rows[chosen])).to_numpy())[:, None]
        for key, chosen in (("progression", np.ones_like(mixed)), ("mixed_change", mixed))
    }


def progression_metrics(totals: Totals, findings: Sequence[str] = PROGRESSION_FINDINGS) -> Draws:
    per_finding = macro_accuracy(totals["progression"])
    return {
        "mean": mean_of_defined(per_finding),
        **dict(zip(findings, per_finding.T, strict=True)),
        "mixed_change": mean_of_defined(macro_accuracy(totals["mixed_change"])),
    }


def flipped_predictions(forward: pd.DataFrame, swapped: pd.DataFrame) -> pd.DataFrame:
    """Per label: was the forward answer a direction (`directional`), and did swapping turn it round (`flipped`)?"""
    both = forward.merge(swapped[[*LABEL, "predicted"]], on=LABEL, suffixes=("", "_swapped"))
    directional = both["predicted"] != "stable"
    turned = both["predicted"].map(OPPOSITE) == both["predicted_swapped"]
    return both.assign(directional=directional, flipped=directional & turned)


def macro_accuracy(totals: np.ndarray) -> np.ndarray:
    """[draws, findings], from the sums of `confusion_cells`."""
    confusion = totals.reshape(len(totals), -1, *CONFUSION)
    return mean_of_defined(ratio(np.diagonal(confusion, axis1=2, axis2=3), confusion.sum(axis=3)))
