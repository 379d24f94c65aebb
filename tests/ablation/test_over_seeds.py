"""The interval over seeds and patients, in simulations where the truth is known."""

import numpy as np
import pytest

from mrid.ablation.finished import OverSeeds, mean_over_seeds
from mrid.evaluation.bootstrap import Bootstrap, Lead, lead_of
from mrid.evaluation.results import paired_results
from mrid.findings.metrics import STATE_SCORES, ScoredHeads

PATIENTS, TRIALS = 50, 1000
WEIGHTS = np.vstack(list(Bootstrap(200).weights(PATIENTS))) / PATIENTS
# The patients alone give a difference a standard error of about 0.012.
SEED_NOISE = {"zero": 0, "small": 0.01, "middling": 0.04, "large": 0.2}


def share_found(seeds, seed_noise, shared=False, gain=0.0):
    """How often the interval leaves out 0. A patient may suit a setting, a single run, or every run."""
    normal = np.random.default_rng([seeds, shared, round(seed_noise * 100)]).normal
    scores = (
        normal(0, 0.2, (TRIALS, 1, 1, PATIENTS))
        + normal(0, 0.05, (TRIALS, 2, 1, PATIENTS))
        + normal(0, 0.05, (TRIALS, 2, seeds, PATIENTS))
        + normal(0, seed_noise, (TRIALS, 1 if shared else 2, seeds, 1))
    )
    draws = (scores[:, 1] + gain - scores[:, 0]) @ WEIGHTS.T
    return np.mean([lead_of(mean_over_seeds(trial, PATIENTS)) != Lead.UNCLEAR for trial in draws])


@pytest.mark.parametrize("shared", [False, True], ids=["own", "shared"])
@pytest.mark.parametrize("noise", SEED_NOISE)
@pytest.mark.parametrize("seeds", [2, 3, 5])
def test_noise_is_taken_for_a_gain_in_at_most_8_percent_of_trials(seeds, noise, shared):
    assert share_found(seeds, SEED_NOISE[noise], shared) <= 0.08


@pytest.mark.parametrize(
    ("seeds", "noise", "shared", "gain"),
    [(2, "small", False, 0.2), (3, "small", False, 0.08), (5, "small", False, 0.05), (3, "large", True, 0.06)],
)
def test_a_true_gain_is_found(seeds, noise, shared, gain):
    assert share_found(seeds, SEED_NOISE[noise], shared, gain) >= 0.8


def test_with_one_source_of_noise_it_is_the_textbook_t_interval():
    only_seeds = np.repeat([[0.1], [0.2], [0.3]], 100, axis=1)
    margin = 4.3027 * 0.1 / np.sqrt(3)
    assert mean_over_seeds(only_seeds, 50) == pytest.approx(
        {"value": 0.2, "low": 0.2 - margin, "high": 0.2 + margin}, abs=1e-4
    )
    values = np.random.default_rng(0).normal(size=10)
    only_patients = np.tile(np.vstack(list(Bootstrap(20_000).weights(10))) @ values / 10, (3, 1))
    margin = 2.2622 * values.std(ddof=1) / np.sqrt(10)
    assert mean_over_seeds(only_patients, 10)["high"] - values.mean() == pytest.approx(margin, rel=0.02)


def test_one_seed_or_one_patient_gives_no_interval():
    assert mean_over_seeds(np.array([[0.3, 0.29, 0.31]]), 50) == {"value": 0.3, "low": None, "high": None}
    assert mean_over_seeds(np.array([[0.2, 0.1, 0.3], [0.4, 0.3, 0.5]]), 9) == {"value": 0.3, "low": None, "high": None}


def runs_that_predict_findings_in(*counts):
    """One run for each count of patients. The first of them has its finding left out of the report."""
    ids, runs = [f"{number:02}" for number in range(PATIENTS)], []
    for count in counts:
        predicted = np.arange(PATIENTS) < count
        kept = np.column_stack([predicted & (np.arange(PATIENTS) > 0), predicted]).astype(float)
        widths = {"probability": 14, "present": 14, "direction": 9, "came": 3, "went": 3}
        rows = {key: np.zeros((PATIENTS, width)) for key, width in widths.items()} | dict.fromkeys(STATE_SCORES, kept)
        runs.append(ScoredHeads(ids, ids, ids, rows))
    return OverSeeds.of("findings", runs)


def test_an_interval_rests_on_the_run_with_the_fewest_patients_whichever_comes_first():
    def difference(ours, theirs):
        results = paired_results({"theirs": {"": theirs}, "ours": {"": ours}}, Bootstrap(200))
        return results.differences("ours", "")["findings_kept"]

    late, early, baseline = (runs_that_predict_findings_in(*counts) for counts in ((50, 11), (11, 50), (40, 40)))
    assert late.patients("findings_kept") == 11
    assert difference(late, baseline) == difference(early, baseline)
    assert difference(late, baseline)["high"] == -difference(baseline, late)["low"]
