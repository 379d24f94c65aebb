"""Scores of the finding heads: ranking, calibration, direction, and whether the reports keep what they predict."""

from collections.abc import Sequence

import numpy as np

from mrid.evaluation.bootstrap import Bootstrap, Draws, Statistics, mean_of_defined, ratio
from mrid.evaluation.metrics.metric import Score
from mrid.evaluation.runs.macro_accuracy import CONFUSION, macro_accuracy

CALIBRATION_BINS = 10
NOTHING_CAME_OR_WENT = "no finding with predicted directions came in two patients and went in two"
PRESENCE_SCORES = {
    "auroc": Score(
        "AUROC",
        "The area under the receiver operating characteristic curve: the chance that a film with the finding gets a "
        "higher probability than a film without it. Guessing scores 0.5.",
        headline=True,
        undefined_because="no finding is present in two patients' references and absent in two",
    ),
    "ece": Score(
        "Calibration error",
        "The expected calibration error: the mean gap between a probability and how often the finding is then there.",
        lower_is_better=True,
    ),
    "brier": Score(
        "Brier score",
        "The mean squared gap between a probability and the truth, which is 0 or 1.",
        lower_is_better=True,
    ),
}
DIRECTION_SCORES = {
    "direction_accuracy": Score(
        "Direction accuracy",
        "Of the changes that the references state, the share whose likeliest direction is the reference's.",
        undefined_because="no finding with predicted directions has all three in the references, from two patients",
    ),
    "direction_macro_accuracy": Score(
        "Direction macro-accuracy",
        "Direction accuracy with each direction and each finding weighted equally. Guessing scores 0.333.",
        undefined_because="no finding with predicted directions has all three in the references, from two patients",
    ),
}
CAME_OR_WENT_SCORES = {
    "came_or_went": Score(
        "Came or went",
        "Of the findings that are in only one film of a pair, the share whose direction is right. Those that came and "
        "those that went count equally, so guessing scores 0.5.",
        undefined_because=NOTHING_CAME_OR_WENT,
    ),
    "came_or_went_wrong_prior": Score(
        "Came or went, wrong prior",
        "The same, when the model is shown another patient's prior. It is what the current film alone gives away.",
        undefined_because=NOTHING_CAME_OR_WENT,
    ),
    "came_or_went_gain": Score(
        "Gain from the true prior",
        "The score for findings that came or went, minus the same score with another patient's prior.",
        undefined_because=NOTHING_CAME_OR_WENT,
    ),
}
STATE_SCORES = {
    "states_kept": Score(
        "All states kept", "The share of the reports that state every predicted finding and direction, and no other."
    ),
    "findings_kept": Score(
        "Findings kept",
        "Of the findings predicted to be present, the share that the report states.",
        undefined_because="no finding was predicted to be present",
    ),
    "findings_added": Score(
        "Findings added",
        "Of the findings that the report states, the share that were predicted to be absent.",
        undefined_because="no report states a finding that has a head",
        lower_is_better=True,
    ),
    "directions_kept": Score(
        "Directions kept",
        "Of the directions handed to the decoder, the share that the report states.",
        undefined_because="no direction was handed to the decoder",
    ),
}
HEAD_SCORES = PRESENCE_SCORES | DIRECTION_SCORES | CAME_OR_WENT_SCORES | STATE_SCORES


def head_draws(
    statistics: Statistics, patient_ids: Sequence[str], findings: Sequence[str], bootstrap: Bootstrap
) -> Draws:
    """`probability` and `present` are [studies, findings], with NaN for the probability of a finding with no head."""
    probability, present = statistics["probability"], statistics["present"]
    totals = bootstrap.totals(
        {key: statistics[key] for key in ("direction", "came", "went", *STATE_SCORES)}, patient_ids
    )
    ranked = can_be_ranked(present, patient_ids)
    blocks = []
    for weights in bootstrap.row_weights(patient_ids):
        block = np.full((len(weights), 3, len(findings)), np.nan)
        for column in np.flatnonzero(np.isfinite(probability).all(axis=0)):
            given = probability[:, column], present[:, column], weights
            block[:, 1:, column] = np.column_stack([calibration_error(*given), brier_score(*given)])
            if ranked[column]:
                block[:, 0, column] = auroc(*given)
        blocks.append(block)
    per_finding = dict(zip(PRESENCE_SCORES, np.concatenate(blocks).swapaxes(0, 1), strict=True))
    confusion = totals["direction"].reshape(len(totals["direction"]), -1, *CONFUSION).sum(axis=1)
    # `came` and `went` count the findings, the right answers, and the right answers with the wrong prior.
    right, with_wrong_prior = (
        (
            ratio(totals["came"][:, column], totals["came"][:, 0])
            + ratio(totals["went"][:, column], totals["went"][:, 0])
        )
        / 2
        for column in (1, 2)
    )
    return {
        **{key: mean_of_defined(values) for key, values in per_finding.items()},
        "direction_accuracy": ratio(np.trace(confusion, axis1=1, axis2=2), confusion.sum(axis=(1, 2))),
        "direction_macro_accuracy": mean_of_defined(macro_accuracy(totals["direction"])),
        "came_or_went": right,
        "came_or_went_wrong_prior": with_wrong_prior,
        "came_or_went_gain": right - with_wrong_prior,
        **{key: ratio(*totals[key].T) for key in STATE_SCORES},
        **{
            f"finding.{finding}.{key}": values[:, column]
            for column, finding in enumerate(findings)
            for key, values in per_finding.items()
        },
    }


def counted_studies(statistics: Statistics, metric: str) -> np.ndarray:
    """Which studies a score rests on. Only some have a finding, a direction, or a finding that came or went."""
    if metric in CAME_OR_WENT_SCORES:
        return statistics["came"][:, 0] + statistics["went"][:, 0] > 0
    if metric in DIRECTION_SCORES:
        return statistics["direction"].sum(axis=1) > 0
    if metric in STATE_SCORES:
        return statistics[metric][:, 1] > 0
    return np.ones(len(statistics["present"]), dtype=bool)


def can_be_ranked(present: np.ndarray, patient_ids: Sequence[str]) -> list[bool]:
    """For each finding, whether two patients have it and two lack it. With one, every resample would agree."""
    patients = np.asarray(patient_ids)
    return [all(len(set(patients[column == truth])) > 1 for truth in (0, 1)) for column in present.T]


def auroc(probability: np.ndarray, present: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row of `weights` [draws, studies]. A tie counts as half."""
    order = np.argsort(probability, kind="stable")
    starts = np.unique(probability[order], return_index=True)[1]
    positive, negative = (
        np.add.reduceat(weights[:, order] * truth[order], starts, axis=1) for truth in (present, 1 - present)
    )
    outranked = negative.cumsum(axis=1) - negative / 2
    return ratio((positive * outranked).sum(axis=1), positive.sum(axis=1) * negative.sum(axis=1))


def calibration_error(probability: np.ndarray, present: np.ndarray, weights: np.ndarray) -> np.ndarray:
    gaps = np.eye(CALIBRATION_BINS)[_bin_of(probability)] * (probability - present)[:, None]
    return np.abs(weights @ gaps).sum(axis=1) / weights.sum(axis=1)


def brier_score(probability: np.ndarray, present: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return weights @ (probability - present) ** 2 / weights.sum(axis=1)


def calibration_curve(probability: np.ndarray, present: np.ndarray) -> list[dict[str, float]]:
    """For each bin that is used, over all findings: the mean probability, and the share that are present."""
    known = np.isfinite(probability)
    probability, present = probability[known], present[known]
    bins = _bin_of(probability)
    return [
        {
            "probability": round(float(probability[bins == index].mean()), 6),
            "observed": round(float(present[bins == index].mean()), 6),
            "count": int((bins == index).sum()),
        }
        for index in np.unique(bins)
    ]


def _bin_of(probability: np.ndarray) -> np.ndarray:
    return np.minimum((probability * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
