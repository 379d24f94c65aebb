"""Which runs a change needs. The stages before training are stood in for."""

import pytest

from mrid.ablation import plan
from mrid.ablation.rows import Counts
from mrid.errors import MridError
from mrid.project.settings import preset_params

SAVED = preset_params("paper")


@pytest.fixture(autouse=True)
def _no_dvc(monkeypatch):
    def prepare(saved, project, runner):
        return plan.Inputs(Counts(1000, 640, 320), {"ids_sha256": project.data.split_seed}, [])

    monkeypatch.setattr(plan, "_prepare", prepare)


def test_both_sides_get_the_same_seeds_and_are_scored_alike():
    overrides = {"stage2.midm": 0.25, "seed": 7, "evaluate.resamples": 50}
    runs = plan.plan_change(2, SAVED, overrides, None)
    assert [(run.row.name, run.overrides) for run in runs] == [
        (side, {"seed": seed, "evaluate.resamples": 50} | change)
        for seed in (7, 8)
        for side, change in (("baseline", {}), ("changed", {"stage2.midm": 0.25}))
    ]
    assert runs[1].row.description == "stage2.midm=0.25" and len({run.fingerprint for run in runs}) == 4


def test_the_baseline_is_the_same_run_as_the_papers_own_row():
    baseline, longer = plan.plan_change(1, SAVED, {"stage4.epochs": 2 * SAVED.stage4.epochs}, None)
    assert baseline.fingerprint == plan.plan_table(5, ["mrid"], 1, SAVED, {}, None)[0].fingerprint
    assert (baseline.steps, longer.steps) == (1300, 1500)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({}, "no change to test"),
        ({"seed": 1, "runtime.workers": 3, "stage2.midm": SAVED.stage2.midm}, "no change to test"),
        ({"data.split_seed": 9}, "alters the studies or labels of the"),
        ({"data.lexicon": "mine"}, "two lexicons cannot be compared"),
    ],
)
def test_a_change_that_cannot_be_tested_is_refused_before_any_training(overrides, message):
    with pytest.raises(MridError, match=message):
        plan.plan_change(3, SAVED, overrides, None)


def test_rows_need_a_table():
    with pytest.raises(MridError, match="Give its number"):
        plan.check_choice(None, ["a"])
