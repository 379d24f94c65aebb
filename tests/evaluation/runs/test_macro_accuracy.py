import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score

from mrid.errors import MridError
from mrid.evaluation.runs.macro_accuracy import (
    progression_metrics,
    progression_statistics,
    unscorable_findings,
    with_predictions,
)
from mrid.text.vocabulary import DIRECTIONS, PROGRESSION_FINDINGS


def labels(pairs=60):
    random = np.random.default_rng(0)
    rows = [(f"i{pair}", "prior", finding) for pair in range(pairs) for finding in PROGRESSION_FINDINGS]
    table = pd.DataFrame(rows, columns=["image_id", "prior_image_id", "finding"])
    table[list(DIRECTIONS)] = random.dirichlet([1, 1, 1], len(table))
    return table.assign(
        patient_id=table["image_id"], direction=random.choice(DIRECTIONS, len(table), p=[0.1, 0.6, 0.3])
    )


def score(rows):
    totals = {name: values.sum(axis=0, keepdims=True) for name, values in progression_statistics(rows).items()}
    return {name: draws[0] for name, draws in progression_metrics(totals).items()}


@pytest.mark.parametrize("answer", DIRECTIONS)
def test_a_constant_predictor_scores_a_third_however_skewed_the_labels(answer):
    scored = score(labels().assign(predicted=answer))
    assert list(scored.values()) == pytest.approx([1 / 3] * 7)


def test_macro_accuracy_equals_scikit_learn_per_finding_and_findings_weigh_the_same():
    rows = with_predictions(labels().query("finding != 'edema' or index < 150"))
    expected = {
        finding: balanced_accuracy_score(part["direction"], part[list(DIRECTIONS)].idxmax(axis=1))
        for finding, part in rows.groupby("finding")
    }
    scored = score(rows)
    assert {finding: scored[finding] for finding in expected} == pytest.approx(expected)
    assert scored["mean"] == pytest.approx(np.mean(list(expected.values())))


def test_the_mixed_subset_is_the_pairs_whose_findings_go_different_ways():
    rows = labels()
    mixed = rows["image_id"].isin([f"i{pair}" for pair in range(30)]) & (
        rows.groupby("image_id")["direction"].transform("nunique") > 1
    )
    rows["direction"] = rows["direction"].where(mixed, "stable")
    scored = score(rows.assign(predicted=rows["direction"].where(mixed, "improving")))
    assert scored["mixed_change"] == 1
    assert 2 / 3 < scored["mean"] < 0.9


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"direction": "stable"}, "none of its 60 labels is improving or worsening"),
        ({"direction": ["stable", "improving"] * 30}, "none of its 60 labels is worsening"),
        ({"patient_id": "one"}, "its 60 labels all come from one patient"),
    ],
)
def test_a_finding_whose_labels_lack_a_direction_or_a_second_patient_is_left_out(change, reason):
    rows = labels().assign(predicted="stable")
    is_edema = rows["finding"] == "edema"
    rows = pd.concat([rows[~is_edema], rows[is_edema].assign(**change)])
    assert unscorable_findings(rows) == {"edema": reason}
    scored = score(rows)
    assert np.isnan(scored["edema"])
    assert [scored["mean"], scored["mixed_change"]] == pytest.approx([1 / 3] * 2)


def test_nan_is_not_taken_for_the_first_class():
    with pytest.raises(MridError, match="5 progression predictions are not numbers"):
        with_predictions(labels(pairs=1).assign(stable=np.nan))
