"""One score of the model beside its baselines, and what the paired intervals allow us to say."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from mrid.evaluation.bootstrap import LEAST_PATIENTS, Estimate
from mrid.evaluation.display_names import excludes_zero
from mrid.evaluation.metrics import all_scores
from mrid.evaluation.metrics.metric import Score


class Outcome(StrEnum):
    """How the model stands to a baseline, from worst to best."""

    BEHIND = "behind"
    UNCLEAR = "unclear"
    AHEAD = "ahead"


@dataclass(frozen=True)
class Baseline:
    """`difference` is the model's score minus this one's, on the same resamples of patients."""

    key: str
    estimate: Estimate
    difference: Estimate


@dataclass(frozen=True)
class Comparison:
    score: Score
    model: Estimate
    patients: int
    baselines: list[Baseline]

    def outcome(self, baseline: Baseline) -> Outcome:
        if self.patients < LEAST_PATIENTS or not excludes_zero(baseline.difference):
            return Outcome.UNCLEAR
        return Outcome.AHEAD if (baseline.difference["value"] > 0) != self.score.lower_is_better else Outcome.BEHIND

    @property
    def worst_outcome(self) -> Outcome | None:
        return min(map(self.outcome, self.baselines), key=list(Outcome).index, default=None)

    @property
    def is_fraction(self) -> bool:
        """A plugin's score need not be."""
        return all(0 <= one["value"] <= 1 for one in (self.model, *(baseline.estimate for baseline in self.baselines)))


def compare_reports(scored: Mapping[str, Any], key: str) -> Comparison:
    """`scored` is one task of `evaluation.json`'s `reports`."""
    baselines = [
        Baseline(name, control["metrics"][key], control["model_minus_control"][key])
        for name, control in scored["controls"].items()
        if key in control["model_minus_control"]
    ]
    return Comparison(all_scores()[key], scored["metrics"][key], scored["cohort"]["patients"], baselines)


def guessing(model: Estimate, chance: float) -> Baseline:
    """Chance is known exactly, so the difference has the model's own interval, shifted."""
    low, high = (None if bound is None else bound - chance for bound in (model["low"], model["high"]))
    difference = Estimate(value=model["value"] - chance, low=low, high=high)
    return Baseline("guessing", Estimate(value=chance, low=None, high=None), difference)
