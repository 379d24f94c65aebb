import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support

from mrid.evaluation.metrics.clinical_efficacy import MEASURES, clinical_metrics, clinical_statistics
from mrid.text.vocabulary import FINDINGS

STATUSES = np.random.default_rng(0).choice(
    ["", "positive", "negative", "uncertain"], size=(2, 30, 14), p=[0.7, 0.1, 0.1, 0.1]
)
STATUSES[:, 0] = STATUSES[:, :, 5] = ""  # a report and a class where every ratio is 0/0


@pytest.fixture(scope="module")
def scored():
    sides = ([dict(zip(FINDINGS, row, strict=True)) for row in side] for side in STATUSES)
    statistics = {"count": np.ones((30, 1)), **clinical_statistics("ce", *sides)}
    return clinical_metrics("ce", {name: values.sum(axis=0, keepdims=True) for name, values in statistics.items()})


@pytest.mark.parametrize("average", ["micro", "macro", "example"])
@pytest.mark.parametrize("columns", [list(range(14)), [1, 4, 5, 7, 9]])
@pytest.mark.parametrize("uncertain", ["positive", "negative"])
def test_every_convention_equals_scikit_learn(scored, average, columns, uncertain):
    true, predicted = ((STATUSES == "positive") | (STATUSES == "uncertain") & (uncertain == "positive"))[:, :, columns]
    expected = precision_recall_fscore_support(
        true, predicted, average=average.replace("example", "samples"), zero_division=0
    )
    ours = [scored[f"ce.uncertain_{uncertain}.{len(columns)}.{average}.{measure}"][0] for measure in MEASURES]
    assert ours == pytest.approx(expected[:3])


def test_the_headline_is_micro_on_14_with_uncertain_as_positive(scored):
    assert scored["ce.f1"] == scored["ce.uncertain_positive.14.micro.f1"] != scored["ce.uncertain_positive.14.macro.f1"]
    assert np.isnan(scored["ce.finding.consolidation.f1"])
