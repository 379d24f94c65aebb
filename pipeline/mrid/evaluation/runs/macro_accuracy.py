"""Progression classification, scored as MS-CXR-T is: mean recall over the directions, per finding."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mrid.errors import MridError
from mrid.evaluation.bootstrap import Draws, Statistics, Totals, mean_of_defined, ratio
from mrid.text.vocabulary import DIRECTIONS, OPPOSITE, PROGRESSION_FINDINGS

PAIR = ["image_id", "prior_image_id"]
LABEL = [*PAIR, "finding"]
CONFUSION = (len(DIRECTIONS), len(DIRECTIONS))  # true, predicted; there is one for each finding


def with_predictions(rows: pd.DataFrame) -> pd.DataFrame:
    """Add `predicted`, the likeliest direction."""
    probabilities = rows[list(DIRECTIONS)].to_numpy(dtype=float)
    if broken := int((~np.isfinite(probabilities)).any(axis=1).sum()):
        raise MridError(f"{broken} progression predictions are not numbers. The model diverged: train it again.")
    return rows.assign(predicted=np.array(DIRECTIONS)[probabilities.argmax(axis=1)])


def progression_statistics(rows: pd.DataFrame, findings: Sequence[str] = PROGRESSION_FINDINGS) -> Statistics:
    """One confusion cell per label, and the same again for labels of pairs whose findings go different ways."""
    shape = (len(findings), *CONFUSION)
    cells = np.ravel_multi_index(
        (
            [findings.index(finding) for finding in rows["finding"]],
            [DIRECTIONS.index(direction) for direction in rows["direction"]],
            [DIRECTIONS.index(direction) for direction in rows["predicted"]],
        ),
        shape,
    )
    confusion = np.eye(math.prod(shape))[cells]
    mixed = rows.groupby(PAIR)["direction"].transform("nunique").to_numpy() > 1
    return {"progression": confusion, "mixed_change": confusion * mixed[:, None]}


def progression_metrics(totals: Totals, findings: Sequence[str] = PROGRESSION_FINDINGS) -> Draws:
    per_finding = _macro_accuracy(totals["progression"])
    return {
        "mean": mean_of_defined(per_finding),
        **dict(zip(findings, per_finding.T, strict=True)),
        "mixed_change": mean_of_defined(_macro_accuracy(totals["mixed_change"])),
    }


def chance(rows: pd.DataFrame) -> float:
    """What guessing scores: 1/3, or more where a finding lacks a direction among its labels."""
    return round(float((1 / rows.groupby("finding")["direction"].nunique()).mean()), 6)


def flipped_predictions(forward: pd.DataFrame, swapped: pd.DataFrame) -> pd.DataFrame:
    """Per label: was the forward answer a direction (`directional`), and did swapping turn it round (`flipped`)?"""
    both = forward.merge(swapped[[*LABEL, "predicted"]], on=LABEL, suffixes=("", "_swapped"))
    directional = both["predicted"] != "stable"
    turned = both["predicted"].map(OPPOSITE) == both["predicted_swapped"]
    return both.assign(directional=directional, flipped=directional & turned)


def _macro_accuracy(totals: np.ndarray) -> np.ndarray:
    confusion = totals.reshape(len(totals), -1, *CONFUSION)
    return mean_of_defined(ratio(np.diagonal(confusion, axis1=2, axis2=3), confusion.sum(axis=3)))
