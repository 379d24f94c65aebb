"""Scores of a setting that was trained with several seeds, and intervals that cover both seeds and patients."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from mrid.evaluation.bootstrap import DIGITS, LEAST_PATIENTS, Bootstrap, Draws, Estimate
from mrid.evaluation.runs.comparison import require_comparable
from mrid.evaluation.runs.statistics import RunStatistics


class SeededRuns:
    """One setting's runs, in the order of their seeds."""

    def __init__(self, runs: Sequence[RunStatistics], bootstrap: Bootstrap) -> None:
        self.first, self._runs, self._bootstrap = runs[0], runs, bootstrap
        self.groups = [name for name in self.first.groups if all(name in run.groups for run in runs)]
        for run in runs[1:]:
            require_comparable(self.first, run, self.groups)
        self._draws: dict[str, Draws] = {}

    def draws(self, group: str) -> Draws:
        """[seeds, draws] for each metric that every run measured."""
        if group not in self._draws:
            each = [run.groups[group].draws(self._bootstrap) for run in self._runs] if group in self.groups else [{}]
            shared = [metric for metric in each[0] if all(metric in draws for draws in each)]
            self._draws[group] = {metric: np.stack([draws[metric] for draws in each]) for metric in shared}
        return self._draws[group]

    def patients(self, group: str, metric: str = "") -> int:
        """The fewest that any seed's score rests on. Seeds differ where a model's own answers choose the studies."""
        return min(run.groups[group].patients(metric) for run in self._runs)

    def fewest_patients(self) -> int:
        return min((group.fewest_patients() for run in self._runs for group in run.groups.values()), default=0)

    def values(self, group: str, metric: str) -> np.ndarray:
        """Each seed's score, or NaN."""
        draws = self.draws(group).get(metric)
        return np.full(len(self._runs), np.nan) if draws is None else draws[:, 0]

    def minus(self, baseline: "SeededRuns", group: str) -> dict[str, Estimate]:
        """Paired by seed and by patient, for the metrics that are defined in every run of both."""
        if group not in self.groups or group not in baseline.groups:
            return {}
        require_comparable(baseline.first, self.first, [group])
        ours, theirs = self.draws(group), baseline.draws(group)
        gaps = {metric: draws - theirs[metric] for metric, draws in ours.items() if metric in theirs}
        return {
            metric: mean_over_seeds(gap, min(self.patients(group, metric), baseline.patients(group, metric)))
            for metric, gap in gaps.items()
            if np.isfinite(gap[:, 0]).all()
        }


def mean_over_seeds(draws: np.ndarray, patients: int) -> Estimate:
    """The mean of [seeds, draws], with a 95% interval. One seed gives none, since it says nothing of the others.

    The mean varies with the seeds and with the patients. The interval is as wide as their two variances together, with
    a critical value that is the mean of their t values, weighted by variance (Cochran and Cox). Satterthwaite's
    degrees of freedom would trust two or three seeds that happen to agree, and so find gains in noise.
    """
    seeds, mean = len(draws), draws.mean(axis=0)
    value, resampled = float(mean[0]), mean[1:][np.isfinite(mean[1:])]
    if min(seeds, len(resampled)) < 2 or patients < LEAST_PATIENTS:
        return {"value": round(value, DIGITS), "low": None, "high": None}
    variances = np.array([draws[:, 0].var(ddof=1) / seeds, resampled.var(ddof=1) * patients / (patients - 1)])
    critical = stdtrit([seeds - 1, patients - 1], 0.975)
    margin = float(critical @ variances / np.sqrt(variances.sum())) if variances.any() else 0.0
    return {"value": round(value, DIGITS), "low": round(value - margin, DIGITS), "high": round(value + margin, DIGITS)}
