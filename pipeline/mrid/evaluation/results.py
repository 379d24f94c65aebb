"""The long table of results, and the one paired comparison that fills it.

`mrid score`, `mrid compare`, `mrid ablate` and a run's controls all hand `paired_results` each system's statistics,
group by group. Their JSON, CSV and tables are views of the rows that come back.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from hashlib import sha256

import numpy as np

from mrid.errors import MridError
from mrid.evaluation.bootstrap import Bootstrap, Draws, Estimate, Statistics, estimates, percentile_estimate
from mrid.evaluation.metrics import all_scores, report_draws
from mrid.evaluation.metrics.metric import Score
from mrid.text.vocabulary import CHEST, Observations


@dataclass(frozen=True)
class Scored(ABC):
    """One system's statistics on one group of cases, in the order of their ids.

    `truths` are hashes of the references, or the labels. They show whether two systems answered the same questions.
    """

    ids: list[str]
    patient_ids: list[str]
    truths: list[str]
    statistics: Statistics
    observations: Observations = CHEST.observations
    _drawn: dict[Bootstrap, Draws] = field(default_factory=dict, init=False, repr=False, compare=False)

    @abstractmethod
    def _draw(self, bootstrap: Bootstrap) -> Draws: ...

    @property
    def scores(self) -> Mapping[str, Score]:
        """What is known of the keys of `draws`. A key means nothing outside its own kind of group."""
        return {}

    def draws(self, bootstrap: Bootstrap) -> Draws:
        if bootstrap not in self._drawn:
            self._drawn[bootstrap] = self._draw(bootstrap)
        return self._drawn[bootstrap]

    def estimate(self, draws: np.ndarray, patients: int) -> Estimate:
        """Of one score's draws, or of their difference from another system's."""
        return percentile_estimate(draws)

    def patients(self, key: str = "") -> int:
        """How many the score rests on."""
        return len(set(self.patient_ids))

    def fewest_patients(self) -> int:
        """How many the least supported score rests on, of those that are defined."""
        return min(map(self.patients, estimates(self.draws(Bootstrap(resamples=0)))), default=self.patients())

    def undefined(self, bootstrap: Bootstrap) -> dict[str, str]:
        """The scores that were measured and have no value on these cases, each with its reason."""
        draws = self.draws(bootstrap)
        return {
            key: score.undefined_because
            for key, score in self.scores.items()
            if score.undefined_because and key in draws and not np.isfinite(draws[key][0])
        }

    def cohort(self) -> dict[str, int | str]:
        return {"count": len(self.ids), "patients": self.patients(), "id_hash": unordered_hash(self.ids)}


class ScoredReports(Scored):
    """Generated reports, with the statistics that `Scorer.measure` gives."""

    @property
    def scores(self) -> Mapping[str, Score]:
        return all_scores()

    def _draw(self, bootstrap: Bootstrap) -> Draws:
        return report_draws(bootstrap.totals(self.statistics, self.patient_ids), self.observations)


@dataclass(frozen=True)
class ResultRow:
    """One score of one system on one group, which is a task, a classifier's setting or a subgroup.

    :param score: None if the figure is one of the many that have no description.
    :param values: one for each training seed. NaN where that seed has none, but never for all of them.
    :param difference: this system minus the baseline, if both have every value.
    :param patients: how many the score rests on; the fewer of the two if there is a difference.
    """

    system: str
    group: str
    key: str
    score: Score | None
    values: list[float]
    estimate: Estimate
    difference: Estimate | None
    patients: int


class Results:
    """Rows in the order of their systems, then groups, then scores."""

    def __init__(self, rows: Iterable[ResultRow]) -> None:
        self._rows: dict[tuple[str, str], dict[str, ResultRow]] = {}
        for row in rows:
            self._rows.setdefault((row.system, row.group), {})[row.key] = row

    def __iter__(self) -> Iterator[ResultRow]:
        return (row for rows in self._rows.values() for row in rows.values())

    def of(self, system: str, group: str) -> Mapping[str, ResultRow]:
        return self._rows.get((system, group), {})

    def estimates(self, system: str, group: str) -> dict[str, Estimate]:
        return {key: row.estimate for key, row in self.of(system, group).items()}

    def differences(self, system: str, group: str) -> dict[str, Estimate]:
        return {key: row.difference for key, row in self.of(system, group).items() if row.difference}


def paired_results(systems: Mapping[str, Mapping[str, Scored]], bootstrap: Bootstrap) -> Results:
    """Every score of each system's groups. The first system is the baseline, and all share their resamples."""
    baseline = next(iter(systems))
    return Results(
        row
        for system, groups in systems.items()
        for group, scored in groups.items()
        for row in _rows(system, group, scored, None if system == baseline else systems[baseline].get(group), bootstrap)
    )


def _rows(system: str, group: str, ours: Scored, baseline: Scored | None, bootstrap: Bootstrap) -> Iterator[ResultRow]:
    if baseline:
        require_same_cases(group, baseline, ours)
    scores = ours.scores
    for key, draws in ours.draws(bootstrap).items():
        values, patients, difference = np.ravel(draws[..., 0]), ours.patients(key), None
        if not np.isfinite(values).any():
            continue
        estimate = ours.estimate(draws, patients)
        if baseline and key in baseline.draws(bootstrap):
            gap = draws - baseline.draws(bootstrap)[key]
            if np.isfinite(gap[..., 0]).all():
                patients = min(patients, baseline.patients(key))
                difference = ours.estimate(gap, patients)
        yield ResultRow(system, group, key, scores.get(key), values.tolist(), estimate, difference, patients)


def require_same_cases(group: str, first: Scored, second: Scored) -> None:
    fix = "A paired comparison needs the same data, split and references."
    if first.observations != second.observations:
        raise MridError("The runs' lexicons list different findings. Evaluate both with the same data.lexicon.")
    ours, theirs = (list(zip(one.ids, one.patient_ids, strict=True)) for one in (first, second))
    if ours != theirs:
        raise MridError(
            f"The runs were scored on different {group} cohorts: {len(ours)} and {len(theirs)} cases, "
            f"{len(set(ours) & set(theirs))} in both. {fix}"
        )
    if changed := sum(a != b for a, b in zip(first.truths, second.truths, strict=True)):
        raise MridError(
            f"The runs' {group} cohorts have the same ids, but {changed} references differ or were labelled "
            f"differently. {fix}"
        )


def unordered_hash(values: Iterable[str]) -> str:
    return sha256(json.dumps(sorted(values)).encode()).hexdigest()[:16]
