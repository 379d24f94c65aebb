import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrid.evaluation.metrics.change_f1 import change_confusion, change_metrics, flipped_counts, named_confusion
from mrid.text.vocabulary import DIRECTIONS

STATED = st.frozensets(st.tuples(st.sampled_from(["edema", "pneumonia"]), st.sampled_from(DIRECTIONS)))


def metrics(*pairs):
    totals = sum(change_confusion(frozenset(true), frozenset(predicted)) for true, predicted in pairs)
    return {name: draws[0] for name, draws in change_metrics(totals[None]).items()}


def test_the_opposite_report_has_every_keyword_and_no_change_right(scorer):
    pair = ("Edema has improved. The effusion has worsened.", "Edema has worsened. The effusion has improved.")
    statistics = scorer.measure({"model": [pair]})["model"]
    assert statistics["temporal_f1"] == pytest.approx(1)
    scored = change_metrics(statistics["changes"])
    assert (scored["change_f1"], scored["reversal_rate"]) == (0, 1)


@given(st.lists(st.tuples(STATED.filter(bool), STATED.filter(bool)), min_size=1, max_size=5))
def test_precision_recall_and_f1_equal_plain_set_arithmetic(pairs):
    shared = sum(len(true & predicted) for true, predicted in pairs)
    true, predicted = (sum(len(pair[side]) for pair in pairs) for side in (0, 1))
    scored = metrics(*pairs)
    assert scored["change_precision"] == pytest.approx(shared / predicted)
    assert scored["change_recall"] == pytest.approx(shared / true)
    assert scored["change_f1"] == pytest.approx(2 * shared / (true + predicted))


def test_a_hedged_reversal_is_still_a_reversal():
    counts = change_confusion({("edema", "improving")}, {("edema", "stable"), ("edema", "worsening")})
    confusion = named_confusion(counts)
    assert (confusion["improving"]["worsening"], confusion["unstated"]["stable"], counts.sum()) == (1, 1, 2)


def test_silence_scores_zero_but_nothing_to_find_is_undefined():
    silent = metrics(({("edema", "stable")}, set()))
    assert silent["change_f1"] == 0
    assert np.isnan(silent["change_precision"])
    assert np.isnan(metrics((set(), {("edema", "stable")}))["change_f1"])


def test_only_directions_can_flip():
    forward = {("edema", "improving"), ("pneumonia", "worsening"), ("pneumothorax", "stable")}
    backward = {("edema", "worsening"), ("pneumonia", "worsening"), ("pneumothorax", "stable")}
    assert flipped_counts(forward, backward) == (1, 2)
