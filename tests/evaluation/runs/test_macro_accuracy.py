import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score

from mrid.errors import MridError
from mrid.evaluation.runs.macro_accuracy import chance, progression_metrics, progression_statistics, with_predictions
from mrid.text.vocabulary import DIRECTIONS, PROGRESSION_FINDINGS


def labels(pairs=60):
    random = np.random.default_rng(0)
    rows = [(f"i{pair}", "prior", finding) for pair in range(pairs) for finding in PROGRESSION_FINDINGS]
    table = pd.DataFrame(rows, columns=["image_id", "prior_image_id", "finding"])
    table[list(DIRECTIONS)] = random.dirichlet([1, 1, 1], len(table))
    return table.assign(direction=random.choice(DIRECTIONS, len(table), p=[0.1, 0.6, 0.3]))


def score(rows):
    totals = {name: values.sum(axis=0, keepdims=True) for name, values in progression_statistics(rows).items()}
    return {name: draws[0] for name, draws in progression_metrics(totals).items()}


@pytest.mark.parametrize("answer", DIRECTIONS)
def test_a_constant_predictor_scores_a_third_however_skewed_the_labels(answer):
    scored = score(labels().assign(predicted=answer))
    assert list(scored.values()) == pytest.approx([1 / 3] * 7)
    assert chance(labels()) == pytest.approx(1 / 3, abs=1e-6)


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
    rows = [
        ("a", "p", "edema", "improving", "improving"),
        ("a", "p", "pneumonia", "worsening", "improving"),
        ("a", "other prior", "edema", "improving", "stable"),
        ("a", "other prior", "pneumonia", "improving", "stable"),
    ]
    scored = score(pd.DataFrame(rows, columns=["image_id", "prior_image_id", "finding", "direction", "predicted"]))
    assert (scored["mixed_change"], scored["mean"]) == (0.5, 0.25)
    assert np.isnan(scored["pneumothorax"])


def test_nan_is_not_taken_for_the_first_class():
    with pytest.raises(MridError, match="5 progression predictions are not numbers"):
        with_predictions(labels(pairs=1).assign(stable=np.nan))
