"""Scores of the finding heads: ranking, calibration, direction, and whether the reports keep what they predict."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from mrid.evaluation.bootstrap import LEAST_PATIENTS, Bootstrap, Draws, mean_of_defined, ratio
from mrid.evaluation.metrics.metric import Score
from mrid.evaluation.results import Scored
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


class ScoredHeads(Scored):
    """The heads' answers for each study. Its statistics are:

    - `probability` and `present`, [studies, findings]. The probability of a finding with no head is NaN.
    - `direction`, the sum of the study's `confusion_cells`.
    - `came` and `went`: how many findings did, the right answers, and the right answers with the wrong prior.
    - For each of `STATE_SCORES`, its numerator and denominator.
    """

    @property
    def scores(self) -> Mapping[str, Score]:
        return HEAD_SCORES | {
            f"finding.{finding}.{key}": replace(score, headline=False, undefined_because=None)
            for finding in self.observations.clinical
            for key, score in PRESENCE_SCORES.items()
        }

    def patients(self, key: str = "") -> int:
        """Only some have a finding, a direction, or a finding that came or went."""
        if key in CAME_OR_WENT_SCORES:
            counts, *_ = (self.statistics["came"] + self.statistics["went"]).T
        elif key in DIRECTION_SCORES:
            counts = self.statistics["direction"].sum(axis=1)
        elif key in STATE_SCORES:
            _, counts = self.statistics[key].T
        else:
            return super().patients()
        return len(set(compress(self.patient_ids, counts > 0)))

    def _draw(self, bootstrap: Bootstrap) -> Draws:
        summed = {key: self.statistics[key] for key in ("direction", "came", "went", *STATE_SCORES)}
        totals, per_finding = bootstrap.totals(summed, self.patient_ids), self._presence(bootstrap)
        confusion = totals["direction"].reshape(len(totals["direction"]), -1, *CONFUSION).sum(axis=1)
        (came, came_right, came_control), (went, went_right, went_control) = totals["came"].T, totals["went"].T
        right = (ratio(came_right, came) + ratio(went_right, went)) / 2
        with_wrong_prior = (ratio(came_control, came) + ratio(went_control, went)) / 2
        draws = {
            **{key: mean_of_defined(values) for key, values in per_finding.items()},
            "direction_accuracy": ratio(np.trace(confusion, axis1=1, axis2=2), confusion.sum(axis=(1, 2))),
            "direction_macro_accuracy": mean_of_defined(macro_accuracy(totals["direction"])),
            "came_or_went": right,
            "came_or_went_wrong_prior": with_wrong_prior,
            "came_or_went_gain": right - with_wrong_prior,
            **{key: ratio(*totals[key].T) for key in STATE_SCORES},
        }
        for key, values in draws.items():
            if self.patients(key) < LEAST_PATIENTS:
                values[1:] = np.nan
        return draws | {
            f"finding.{finding}.{key}": values[:, column]
            for column, finding in enumerate(self.observations.clinical)
            for key, values in per_finding.items()
        }

    def _presence(self, bootstrap: Bootstrap) -> dict[str, np.ndarray]:
        """Each of `PRESENCE_SCORES`, [draws, findings]. They are no functions of sums, so they weight the studies."""
        probability, present = self.statistics["probability"], self.statistics["present"]
        has_head = np.isfinite(probability.sum(axis=0))
        scorers = {
            "auroc": (auroc, has_head & can_be_ranked(present, self.patient_ids)),
            "ece": (calibration_error, has_head),
            "brier": (brier_score, has_head),
        }
        blocks: dict[str, list[np.ndarray]] = {key: [] for key in scorers}
        for weights in bootstrap.row_weights(self.patient_ids):
            for key, (score, is_defined) in scorers.items():
                blocks[key].append(block := np.full((len(weights), len(has_head)), np.nan))
                for finding in np.flatnonzero(is_defined):
                    block[:, finding] = score(probability[:, finding], present[:, finding], weights)
        return {key: np.concatenate(parts) for key, parts in blocks.items()}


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
