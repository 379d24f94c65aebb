"""95% intervals by a bootstrap over patients.

Every metric is a function of sums of per-row statistics, so a resample is a weighted sum and nothing is scored twice.
Arrays of draws have one entry per resample, after entry 0, which is the cohort itself. NaN means undefined.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TypedDict

import numpy as np

Statistics = dict[str, np.ndarray]  # name -> [rows, width]
Totals = dict[str, np.ndarray]  # name -> [draws, width]
Draws = dict[str, np.ndarray]  # metric -> [draws]

RESAMPLES_PER_BLOCK = 250
# With fewer, a percentile interval is far too narrow, and every resample can agree by luck.
LEAST_PATIENTS = 10
# Beyond this, sums depend on the order in which the machine adds them.
DIGITS = 10


class Estimate(TypedDict):
    value: float
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Bootstrap:
    """The same patients and seed give the same resamples, so subtracting two systems' draws is a paired test."""

    resamples: int = 1000
    seed: int = 0

    def weights(self, patients: int) -> Iterator[np.ndarray]:
        """Yield blocks [draws, patients] of how often each patient is drawn. Too few patients give no resamples."""
        yield np.ones((1, patients))
        if patients < LEAST_PATIENTS:
            return
        generator = np.random.default_rng(self.seed)
        for start in range(0, self.resamples, RESAMPLES_PER_BLOCK):
            size = min(RESAMPLES_PER_BLOCK, self.resamples - start)
            drawn = generator.integers(patients, size=(size, patients)) + patients * np.arange(size)[:, None]
            yield np.bincount(drawn.ravel(), minlength=size * patients).reshape(size, patients).astype(float)

    def row_weights(self, patient_ids: Sequence[str]) -> Iterator[np.ndarray]:
        """Blocks [draws, rows] of the same resamples, for a score such as AUROC that is no function of sums."""
        patients, owner = np.unique(np.asarray(patient_ids, dtype=str), return_inverse=True)
        return (block[:, owner] for block in self.weights(len(patients)))

    def totals(self, statistics: Statistics, patient_ids: Sequence[str]) -> Totals:
        patients, owner = np.unique(np.asarray(patient_ids, dtype=str), return_inverse=True)
        columns = np.hstack(list(statistics.values()))
        per_patient = np.zeros((len(patients), columns.shape[1]))
        np.add.at(per_patient, owner, columns)
        sums = np.vstack([block @ per_patient for block in self.weights(len(patients))])
        ends = np.cumsum([values.shape[1] for values in statistics.values()])
        return dict(zip(statistics, np.hsplit(sums, ends[:-1]), strict=True))

    def share(self, counts: np.ndarray, patient_ids: Sequence[str]) -> np.ndarray:
        """Draws of a pooled share, from [rows, 2] of numerators and denominators."""
        return ratio(*self.totals({"share": counts}, patient_ids)["share"].T)


def too_few_patients(counts: Iterable[int]) -> list[str]:
    """A note, if a score on any of these numbers of patients has no interval."""
    if any(count < LEAST_PATIENTS for count in counts):
        return [f"Scores on fewer than {LEAST_PATIENTS} patients have no intervals."]
    return []


def ratio(numerator: np.ndarray, denominator: np.ndarray, otherwise: float = np.nan) -> np.ndarray:
    return np.divide(numerator, denominator, out=np.full(np.shape(numerator), otherwise), where=denominator != 0)


def mean_of_defined(values: np.ndarray) -> np.ndarray:
    """The mean over the last axis, skipping NaN."""
    return ratio(np.nansum(values, axis=-1), np.isfinite(values).sum(axis=-1))


def estimates(draws: Mapping[str, np.ndarray]) -> dict[str, Estimate]:
    """Each metric that is defined on the cohort, with its percentile interval."""
    return {name: percentile_estimate(values) for name, values in draws.items() if np.isfinite(values[0])}


def percentile_estimate(draws: np.ndarray) -> Estimate:
    value = round(float(draws[0]), DIGITS)
    resampled = draws[1:][np.isfinite(draws[1:])]
    if not len(resampled):
        return {"value": value, "low": None, "high": None}
    low, high = np.percentile(resampled, [2.5, 97.5])
    return {"value": value, "low": round(float(low), DIGITS), "high": round(float(high), DIGITS)}


class Lead(StrEnum):
    """What the interval of a difference shows of a system against its baseline, from worst to best."""

    BEHIND = "behind"
    UNCLEAR = "unclear"
    AHEAD = "ahead"


def lead_of(difference: Estimate, lower_is_better: bool = False) -> Lead:
    low, high = difference["low"], difference["high"]
    if low is None or high is None or low <= 0 <= high:
        return Lead.UNCLEAR
    return Lead.AHEAD if (difference["value"] > 0) != lower_is_better else Lead.BEHIND
