import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score

from mrid.errors import MridError
from mrid.evaluation.bootstrap import Bootstrap
from mrid.evaluation.runs.comparison import RunComparison
from mrid.evaluation.runs.statistics import STATISTICS_FILE, RunStatistics
from mrid.findings.evaluation import HeadEvaluation
from mrid.findings.metrics import auroc, brier_score, calibration_error
from mrid.inference.cohort import FINDING_COLUMNS, WRONG_PRIOR_COLUMNS
from mrid.text.vocabulary import DIRECTIONS

BOOTSTRAP = Bootstrap(100)
# The reference; the probability of edema; the likeliest direction, which the decoder is given; what it then writes.
CASES = [
    ("Edema has improved.", 0.9, "improving", "Edema has improved."),
    ("Edema has worsened.", 0.9, "worsening", "Edema has improved."),
    ("Edema is unchanged.", 0.7, "stable", "No edema."),
    ("Edema is unchanged.", 0.3, "worsening", "Edema has worsened."),
    ("No edema. Small effusion.", 0.5, None, "Mild edema."),
    ("No edema.", 0.1, None, "No edema."),
]


def tables():
    studies, answers = [], []
    for number, (reference, probability, direction, prediction) in enumerate(CASES):
        ids = f"patient{number}", f"study{number}"
        studies.append((*ids, reference, prediction))
        directions = [float(way == direction) if direction else None for way in DIRECTIONS]
        answers += [(*ids, "edema", probability, 0.5, *directions, direction)]
        answers += [(*ids, "pleural_effusion", 0.0, 0.5, None, None, None, None)]
    columns = ["patient_id", "study_id", "reference", "prediction"]
    return pd.DataFrame(answers, columns=FINDING_COLUMNS)[::-1], pd.DataFrame(studies, columns=columns).assign(
        prior_study_id=None
    )


def test_the_scores_are_those_worked_out_by_hand(scorer):
    heads = HeadEvaluation(*tables(), scorer, BOOTSTRAP)
    values = {key: estimate["value"] for key, estimate in heads.details["metrics"].items()}
    expected = {
        "auroc": 7 / 8,
        "finding.edema.brier": (0.01 + 0.01 + 0.09 + 0.49 + 0.25 + 0.01) / 6,
        "finding.edema.ece": (0.2 + 0.3 + 0.7 + 0.5 + 0.1) / 6,
        "ece": (1.8 / 6 + 1 / 6) / 2,
        "direction_accuracy": 3 / 4,
        "direction_macro_accuracy": 5 / 6,
        "states_kept": 3 / 6,
        "findings_kept": 3 / 4,
        "findings_added": 1 / 4,
        "directions_kept": 2 / 4,
    }
    assert {key: values[key] for key in expected} == pytest.approx(expected)
    assert heads.details["metrics"]["auroc"]["low"] is None  # Six patients are too few.
    assert [key for key in heads.left_out if "came_or_went" not in key] == ["findings.finding.pleural_effusion.auroc"]
    assert heads.details["calibration"][-1] == {"probability": 0.9, "observed": 1, "count": 2}


@pytest.mark.parametrize("normal", [0.1, 0.9])
def test_the_head_for_normal_films_has_no_say_in_which_states_are_kept(scorer, normal):
    answers, studies = tables()
    for_normal = answers.query("finding == 'pleural_effusion'").assign(finding="no_finding", probability=normal)
    metrics = HeadEvaluation(pd.concat([answers, for_normal]), studies, scorer, BOOTSTRAP).details["metrics"]
    assert [metrics[key]["value"] for key in ("states_kept", "findings_kept", "findings_added")] == [0.5, 0.75, 0.25]


def test_findings_that_came_or_went_are_scored_beside_the_wrong_prior(scorer):
    # The prior's reference and the current one; the chance of worsening, with the true prior and with another.
    pairs = [
        ("No edema.", "New edema.", 0.9, 0.9),
        ("No edema.", "New edema.", 0.6, 0.8),
        ("No edema.", "New edema.", 0.2, 0.7),
        ("Edema.", "Edema has resolved.", 0.1, 0.6),
        ("Edema.", "Edema has resolved.", 0.5, 0.9),
        ("Edema.", "Edema has worsened.", 0.0, 0.0),  # in both films
        ("No effusion.", "Edema.", 0.0, 0.0),  # only unmentioned
    ]
    studies, answers = [], []
    for number, (before, now, worse, wrongly) in enumerate(pairs):
        studies += [
            (f"p{number}", f"a{number}", None, before, before),
            (f"p{number}", f"b{number}", f"a{number}", now, now),
        ]
        answers += [(f"p{number}", f"a{number}", "edema", 0.5, 0.5, *[None] * 7)]
        answers += [(f"p{number}", f"b{number}", "edema", 0.5, 0.5, 1 - worse, 0, worse, None, 1 - wrongly, 0, wrongly)]
    heads = HeadEvaluation(
        pd.DataFrame(answers, columns=[*FINDING_COLUMNS, *WRONG_PRIOR_COLUMNS]),
        pd.DataFrame(studies, columns=["patient_id", "study_id", "prior_study_id", "reference", "prediction"]),
        scorer,
        BOOTSTRAP,
    )
    assert (heads.details["cohort"]["patients"], heads.details["came_or_went_patients"]) == (7, 5)
    values = [heads.details["metrics"][f"came_or_went{key}"]["value"] for key in ("", "_wrong_prior", "_gain")]
    assert values == pytest.approx([(2 / 3 + 1.5 / 2) / 2, 0.5, (2 / 3 + 1.5 / 2) / 2 - 0.5])


@pytest.mark.parametrize("changed", [9, 10])
def test_a_score_has_an_interval_only_if_it_rests_on_ten_patients_itself(scorer, changed):
    series = [("No edema.", "New edema."), ("Edema.", "Edema has resolved.")] * 5
    studies, answers = [], []
    for number, (before, now) in enumerate(series[:changed] + [("No edema.", "No edema.")] * 5):
        patient, first, second = (f"{letter}{number}" for letter in "pab")
        studies += [(patient, first, None, before, before), (patient, second, first, now, now)]
        answers += [(patient, first, "edema", 0.5, 0.5, *[None] * 7)]
        answers += [(patient, second, "edema", 0.5, 0.5, 0.2, 0, 0.8, None, 0.6, 0, 0.4)]
    heads = HeadEvaluation(
        pd.DataFrame(answers, columns=[*FINDING_COLUMNS, *WRONG_PRIOR_COLUMNS]),
        pd.DataFrame(studies, columns=["patient_id", "study_id", "prior_study_id", "reference", "prediction"]),
        scorer,
        BOOTSTRAP,
    )
    run = RunStatistics(heads.groups, {}, "manifest")
    compared = RunComparison(run, run, BOOTSTRAP).as_json()
    assert compared["fewest_patients"] == {"findings": changed}
    for key, has_interval in {"auroc": True, "came_or_went": changed == 10, "came_or_went_gain": changed == 10}.items():
        assert (heads.details["metrics"][key]["low"] is not None) == has_interval
        assert (compared["groups"]["findings"][key]["difference"]["low"] is not None) == has_interval


def test_keeping_directions_rests_only_on_the_patients_who_were_handed_one(scorer):
    def run(handed):
        ids = [(f"p{number}", f"s{number}") for number in range(12)]
        stated = ["worsening"] * handed + [None] * (12 - handed)
        answers = [(*one, "edema", 0.9, 0.5, None, None, None, way) for one, way in zip(ids, stated, strict=True)]
        studies = pd.DataFrame(ids, columns=["patient_id", "study_id"])
        studies = studies.assign(prior_study_id=None, reference="Edema.", prediction="Edema has worsened.")
        return HeadEvaluation(pd.DataFrame(answers, columns=FINDING_COLUMNS), studies, scorer, BOOTSTRAP)

    runs = [run(10), run(2)]
    assert [one.details["metrics"]["directions_kept"]["low"] for one in runs] == [1, None]
    statistics = [RunStatistics(one.groups, {}, "manifest") for one in runs]
    assert RunComparison(*statistics, BOOTSTRAP).as_json()["fewest_patients"] == {"findings": 2}


def test_a_resample_scores_as_its_rows_repeated_do_in_scikit_learn():
    random = np.random.default_rng(0)
    probability = random.random(200).round(1)
    present, weights = (random.random(200) < probability).astype(float), random.integers(3, size=(1, 200))
    truth, answer = present.repeat(weights[0]), probability.repeat(weights[0])
    assert auroc(probability, present, weights) == pytest.approx([roc_auc_score(truth, answer)])
    assert brier_score(probability, present, weights) == pytest.approx([brier_score_loss(truth, answer)])
    bins = pd.Series(answer - truth).groupby(np.minimum(answer, 0.9))
    assert calibration_error(probability, present, weights) == pytest.approx([bins.sum().abs().sum() / len(truth)])


def test_directions_are_left_out_where_the_references_lack_one(scorer):
    answers, studies = tables()
    heads = HeadEvaluation(answers, studies.replace({"Edema has improved.": "Mild edema."}), scorer, BOOTSTRAP)
    assert heads.left_out["findings.finding.edema.direction"] == "none of its 3 labels is improving"
    assert "findings.direction_accuracy" in heads.left_out
    assert "direction_accuracy" not in heads.details["metrics"]


def test_heads_without_directions_are_scored_on_presence(scorer):
    answers, studies = tables()
    answers[[*DIRECTIONS, "stated_direction"]] = None
    heads = HeadEvaluation(answers, studies, scorer, BOOTSTRAP)
    assert heads.details["metrics"]["auroc"]["value"] == 7 / 8
    assert {"findings.direction_accuracy", "findings.directions_kept"} <= heads.left_out.keys()


def test_ten_patients_or_more_give_an_interval(scorer):
    twice = (
        pd.concat([table, table.assign(patient_id=table["patient_id"] + "b", study_id=table["study_id"] + "b")])
        for table in tables()
    )
    estimate = HeadEvaluation(*twice, scorer, BOOTSTRAP).details["metrics"]["finding.edema.auroc"]
    assert estimate["low"] < estimate["value"] == 7 / 8 < estimate["high"]


def test_the_stored_statistics_give_the_same_draws(scorer, tmp_path):
    groups = HeadEvaluation(*tables(), scorer, BOOTSTRAP).groups
    RunStatistics(groups, {}, "phantom").save(tmp_path)
    stored = RunStatistics.from_bytes((tmp_path / STATISTICS_FILE).read_bytes())
    np.testing.assert_equal(stored.groups["findings"].draws(BOOTSTRAP), groups["findings"].draws(BOOTSTRAP))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda rows: rows[1:], "do not cover each of 6 studies once"),
        (lambda rows: rows.replace({0.9: np.nan}), "2 findings have no probability"),
        (lambda rows: rows.replace({"edema": "drusen"}), "predicts drusen"),
    ],
)
def test_damaged_answers_stop_the_evaluation(scorer, damage, message):
    answers, studies = tables()
    with pytest.raises(MridError, match=message):
        HeadEvaluation(damage(answers), studies, scorer, BOOTSTRAP)
