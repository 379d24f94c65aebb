from dataclasses import replace

import pytest

from mrid.evaluation.bootstrap import Lead
from mrid.evaluation.report.summary import abilities, compare_reports, in_short, in_words


def estimate(value, spread=0.05):
    return {"value": value, "low": value - spread, "high": value + spread}


def task(key, model, patients=50, **controls):
    """Every interval, of a score or of a difference, reaches 0.05 to each side."""
    controls = {
        name: {"metrics": {key: estimate(value)}, "model_minus_control": {key: estimate(model - value)}}
        for name, value in controls.items()
    }
    return {"cohort": {"patients": patients}, "metrics": {key: estimate(model)}, "controls": controls}


def measured(from_labels=False, **parts):
    return abilities({"reports": {}, "findings": {}, "progression": {}} | parts, from_labels)


def test_each_baseline_is_named_with_its_margin_and_bad_news_comes_first():
    scored = task("change_f1", 0.5, constant=0.3, constant_change=0.2, copied_prior=0.48, wrong_prior=0.6)
    found = measured(reports={"lrrg": scored})
    assert in_short(found) == "The model falls behind a baseline at stating what changed."
    assert in_words(found["stating what changed"]) == (
        "It falls behind itself with another patient's prior by 0.100. "
        "This run cannot tell it from a copy of the prior's report (a difference of +0.020). "
        "It beats the best constant report by 0.200."
    )


@pytest.mark.parametrize(
    ("scored", "opening"),
    [
        (task("ce.f1", 0.8, constant=0.5, shuffled=0.4), "The model beats every baseline"),
        (task("ce.f1", 0.8, constant=0.5, shuffled=0.76), "This run cannot tell whether"),
        (task("ce.f1", 0.8, patients=9, constant=0.5), "This run cannot tell whether"),
        (task("ce.f1", 0.8), "There is no baseline for naming the findings."),
        (task("tem", 0.8), "This run has no score"),
    ],
)
def test_a_win_is_claimed_only_when_every_interval_and_enough_patients_show_it(scored, opening):
    assert in_short(measured(reports={"rrg": scored})).startswith(opening)


def test_findings_that_came_or_went_are_judged_on_the_patients_who_had_one():
    metrics = {"came_or_went": 0.8, "came_or_went_wrong_prior": 0.7, "came_or_went_gain": 0.1}
    heads = {"cohort": {"patients": 50}, "metrics": {key: estimate(value) for key, value in metrics.items()}}
    enough, few = (measured(findings=heads | {"came_or_went_patients": count}) for count in (10, 4))
    ability = "seeing a finding come or go"
    assert in_words(enough[ability]) == "It beats guessing by 0.300 and itself with another patient's prior by 0.100."
    assert in_words(few[ability]).endswith("That needs at least 10 patients, and this score has 4.")


def test_where_lower_is_better_a_lower_score_is_ahead():
    compared = compare_reports(task("repetition", 0.1, constant=0.4), "repetition")
    assert compared.worst_lead == Lead.AHEAD
    assert replace(compared, score=replace(compared.score, lower_is_better=False)).worst_lead == Lead.BEHIND


def test_a_cohort_made_from_labels_is_judged_by_its_heads_against_chance():
    def setting(value):
        return {"cohort": {"patients": 50}, "chance": 1 / 3, "metrics": {"mean": estimate(value)}}

    found = measured(
        from_labels=True,
        reports={"rrg": task("bleu4", 0.9, constant=0.1)},
        findings={"cohort": {"patients": 50}, "metrics": {"auroc": estimate(0.54)}},
        progression={
            "zero_shot": setting(0.35),
            "heads": setting(0.6),
            "heads_wrong_prior": setting(0.4) | {"model_minus_control": {"mean": estimate(0.2)}},
        },
    )
    assert [in_words(comparison) for comparison in found.values()] == [
        "This run cannot tell it from guessing (a difference of +0.040).",
        "It beats guessing by 0.267 and itself with another patient's prior by 0.200.",
    ]
