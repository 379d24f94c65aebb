import numpy as np
import pytest

from mrid.evaluation.bootstrap import Bootstrap, estimates
from mrid.evaluation.results import ScoredReports, paired_results

PATIENTS = [f"p{number}" for number in range(400)]
VALUES = np.random.default_rng(0).normal(size=400)


def mean_draws(values, patients, seed=0):
    return {"mean": Bootstrap(2000, seed).share(np.column_stack([values, np.ones(len(values))]), patients)}


def test_the_interval_of_a_mean_is_the_textbook_one():
    estimate = estimates(mean_draws(VALUES, PATIENTS))["mean"]
    half = 1.96 * VALUES.std() / 20
    assert estimate["value"] == pytest.approx(VALUES.mean())
    assert [estimate["low"], estimate["high"]] == pytest.approx(VALUES.mean() + np.array([-half, half]), abs=0.1 * half)


def test_more_studies_of_the_same_patients_do_not_narrow_it():
    once, five_times = mean_draws(VALUES, PATIENTS), mean_draws(np.tile(VALUES, 5), PATIENTS * 5)
    assert five_times["mean"] == pytest.approx(once["mean"])


def test_it_depends_on_the_seed_and_not_on_the_order_of_rows():
    draws = mean_draws(VALUES, PATIENTS)["mean"]
    assert len(draws) == 2001
    assert mean_draws(VALUES[::-1], PATIENTS[::-1])["mean"] == pytest.approx(draws)
    assert mean_draws(VALUES, PATIENTS, seed=1)["mean"] != pytest.approx(draws)


def test_pairing_finds_a_gain_that_overlapping_intervals_hide():
    def scored(values):
        return {"": ScoredReports(PATIENTS, PATIENTS, [], {"count": np.ones((400, 1)), "rouge_l": values[:, None]})}

    worse, better = paired_results({"worse": scored(VALUES), "better": scored(VALUES + 0.01)}, Bootstrap())
    assert better.estimate["low"] < worse.estimate["high"] and worse.difference is None
    assert better.difference == pytest.approx({"value": 0.01, "low": 0.01, "high": 0.01})
