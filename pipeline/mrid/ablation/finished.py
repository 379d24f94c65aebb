"""Finished runs, each setting's taken together over its seeds, with the notes and files of any ablation."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from mrid.ablation.plan import STATE_TOKENS, Run
from mrid.evaluation.bootstrap import DIGITS, LEAST_PATIENTS, Bootstrap, Draws, Estimate, too_few_patients
from mrid.evaluation.display_names import PHANTOM_NOTICE, left_out_notes
from mrid.evaluation.metrics.metric import Score
from mrid.evaluation.results import ResultRow, Results, Scored, paired_results, require_same_cases
from mrid.evaluation.runs.statistics import RunStatistics
from mrid.evaluation.table import Cell, Table
from mrid.files import write_text

Record = dict[str, Cell]  # a line of a CSV file


@dataclass(frozen=True)
class OverSeeds(Scored):
    """One group of one setting, trained with several seeds. Its draws are [seeds, draws], so they pair by both."""

    seeds: Sequence[Scored] = ()

    @classmethod
    def of(cls, group: str, seeds: Sequence[Scored]) -> Self:
        first, *others = seeds
        for other in others:
            require_same_cases(group, first, other)
        return cls(first.ids, first.patient_ids, first.truths, {}, first.observations, seeds)

    @property
    def scores(self) -> Mapping[str, Score]:
        return self.seeds[0].scores

    def estimate(self, draws: np.ndarray, patients: int) -> Estimate:
        return mean_over_seeds(draws, patients)

    def patients(self, key: str = "") -> int:
        """The fewest that any seed's score rests on. Seeds differ where a model's own answers choose the studies."""
        return min(seed.patients(key) for seed in self.seeds)

    def fewest_patients(self) -> int:
        return min(seed.fewest_patients() for seed in self.seeds)

    def _draw(self, bootstrap: Bootstrap) -> Draws:
        each = [seed.draws(bootstrap) for seed in self.seeds]
        return {key: np.stack([one[key] for one in each]) for key in each[0] if all(key in one for one in each)}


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


def mean_and_sd(row: ResultRow | None) -> tuple[float, float]:
    """Over the seeds. NaN unless each of them has a value."""
    values = pd.Series(row.values if row else [], dtype=float)
    return values.mean(skipna=False), values.std(skipna=False)


class FinishedRuns:
    """`runs` and `groups` are by the name of the row. A row has the groups that all of its seeds have."""

    def __init__(self, runs: Sequence[Run], read: Callable[[Run], RunStatistics], bootstrap: Bootstrap) -> None:
        self._bootstrap = bootstrap
        self.runs: dict[str, list[Run]] = {}
        scores: dict[str, list[RunStatistics]] = {}
        for run in runs:
            self.runs.setdefault(run.row.name, []).append(run)
            scores.setdefault(run.row.name, []).append(read(run))
        self.first, self.seeds = scores[runs[0].row.name][0], [run.seed for run in self.runs[runs[0].row.name]]
        self.groups: dict[str, dict[str, Scored]] = {}
        for row, seeds in scores.items():
            for seed in seeds:
                self.first.require_same_setting(seed)
            shared = [group for group in seeds[0].groups if all(group in seed.groups for seed in seeds)]
            self.groups[row] = {group: OverSeeds.of(group, [seed.groups[group] for seed in seeds]) for group in shared}

    def results(self, baseline: str, row: str, only: Collection[str] = ()) -> Results:
        """Of both rows, in all of their groups or in `only` some."""
        systems = {
            name: {group: scored for group, scored in self.groups[name].items() if group in only or not only}
            for name in (baseline, row)
        }
        return paired_results(systems, self._bootstrap)

    def left_out(self, rows: Collection[str], names: Collection[str]) -> list[str]:
        """Why runs of these rows have no value for any of `names`."""
        evaluations = [run.evaluation() for row in rows for run in self.runs[row]]
        return left_out_notes(
            {name: why for one in evaluations for name, why in one["left_out"].items() if name in names}
        )

    def notes(self) -> list[str]:
        setting = self.first.setting
        seeds = f"the mean of {len(self.seeds)} seeds" if len(self.seeds) > 1 else f"that of seed {self.seeds[0]}"
        return [
            f"Each score is {seeds} on the {setting['split']} split, with findings by {setting['finding_labeler']}.",
            *self._additions(),
            *too_few_patients(scored.fewest_patients() for row in self.groups.values() for scored in row.values()),
            *([PHANTOM_NOTICE] if self.first.source == "phantom" else []),
        ]

    def _additions(self) -> list[str]:
        additions = {row: runs[0].additions for row, runs in self.runs.items()}
        if len(set(additions.values())) == 1:
            additions = {"every run": next(iter(additions.values()))}
        return [
            f"Beyond the paper, {row} has {', '.join(names) or 'nothing'}."
            + ("" if STATE_TOKENS in names else " It has no state tokens.")
            for row, names in additions.items()
        ]

    def interval_note(self) -> str:
        if len(self.seeds) == 1:
            return (
                "One seed cannot tell a gain from chance, so the differences have no intervals. "
                "Run again with --seeds 3 or more, which reuses these runs."
            )
        return (
            "The 95% intervals cover both seeds and patients. They are not corrected for the number of scores: "
            "of 20 that do not truly differ, one may seem to."
        )

    def write(
        self, folder: Path, name: str, summary: Iterable[Record], latex: str, runs: Iterable[Record]
    ) -> list[Path]:
        """Each line says how it was scored, since a run on another split writes files of the same names."""
        scoring = {key: self.first.setting[key] for key in ("split", "finding_labeler")}
        means, each = (Table.of_records([line | scoring for line in lines]).as_csv() for lines in (summary, runs))
        files = {folder / f"{name}.csv": means, folder / f"{name}.tex": latex, folder / f"{name}_runs.csv": each}
        for file, text in files.items():
            write_text(file, text)
        return list(files)
