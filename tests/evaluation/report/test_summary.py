from dataclasses import replace
from pathlib import Path

import pytest

from mrid.evaluation.bootstrap import Lead
from mrid.evaluation.report import render
from mrid.evaluation.report.summary import abilities, compare_reports, in_short, in_words, lost_scores, weakest_finding
from mrid.files import read_json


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


def run_of(**parts):
    findings = {"clinical": ["cardiomegaly", "edema", "fracture", "no_finding"]}
    return {"reports": {}, "findings": {}, "progression": {}, "observations": findings} | parts


def test_every_score_on_which_a_baseline_does_better_is_named():
    reports = {"lrrg": task("meteor", 0.27, constant=0.28, copied_prior=0.2), "rrg": task("tem", 0.0, constant=0.2)}
    few_shot = {"cohort": {"patients": 50}, "chance": 1 / 3, "metrics": {"mean": estimate(0.2)}}
    meteor, tem, directions = lost_scores(run_of(reports=reports, progression={"few_shot": few_shot}), False)
    assert meteor == "METEOR: 0.270, against 0.280 for the best constant report, which may be chance."
    assert tem.endswith(" from one film: 0.000, against 0.200 for the best constant report.")
    assert directions == "Few-shot macro-accuracy: 0.200, against 0.333 for guessing."
    assert lost_scores(run_of(reports=reports), from_labels=True) == []
    assert lost_scores(run_of(reports={"rrg": task("meteor", 0.3, constant=0.3, shuffled=0.1)}), False) == []


def test_where_lower_is_better_the_best_constant_is_the_lowest():
    scored = task("repetition", 0.2, constant=0.0, constant_clinical=0.4)
    [lost] = lost_scores(run_of(reports={"rrg": scored}), False)
    assert lost.endswith("0.200, against 0.000 for the best constant report. Lower is better.")


def test_the_weakest_finding_is_named_by_the_reports_or_else_by_the_heads():
    f1 = {"cardiomegaly": 0.41, "edema": 0.98, "no_finding": 0.1}
    metrics = {f"ce_rules.finding.{name}.f1": estimate(value) for name, value in f1.items()}
    heads = {"finding.cardiomegaly.auroc": estimate(0.9), "finding.edema.auroc": estimate(0.6)}
    run = run_of(reports={"lrrg": {"metrics": metrics}}, findings={"metrics": heads})
    assert weakest_finding(run, False) == "The reports' weakest finding is cardiomegaly, with an F1 of 0.41."
    assert weakest_finding(run, True) == "The finding heads' weakest finding is edema, with an AUROC of 0.60."
    assert weakest_finding(run_of(), False) == ""


def test_the_page_opens_with_the_bad_news_and_says_that_a_lobe_is_not_scored():
    reports = Path(__file__).parents[3] / "reports"
    evaluation = read_json(reports / "evaluation.json")
    lrrg = evaluation["reports"]["lrrg"]
    lrrg["metrics"]["ce_rules.finding.edema.f1"] = estimate(0.01)
    lrrg["controls"]["constant"]["metrics"]["bleu1"] = estimate(0.99)
    lrrg["controls"]["constant"]["model_minus_control"]["bleu1"] = estimate(-0.3)
    case = dict.fromkeys(["prior", "current", "figure", "truncated"]) | {"study_id": "1", "worst": True, "errors": []}
    case["reference"] = [("Right lower lobe consolidation.", "correct")]
    case["prediction"] = [("Right upper lobe consolidation.", "correct")]
    page = render._render(render.Aggregates(evaluation, read_json(reports / "cohort.json"), {}, {}), [case])
    summary, cases = (page.split(f'<section id="{name}">')[1].split("</section>")[0] for name in ("summary", "cases"))
    verdict = summary.split('class="verdict">')[1].split("</p>")[0]
    assert "weakest finding is edema, with an F1 of 0.01" in verdict and "A baseline does better on" in verdict
    assert "against 0.990 for the best constant report" in summary
    assert all("lobe or zone, its size or severity" in section for section in (summary, cases))
    assert "It does not compare lobes or sizes." in cases and ">correct<" not in cases
