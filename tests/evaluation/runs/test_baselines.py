from mrid.evaluation.runs.generated_reports import constant_reports, shuffled
from mrid.evaluation.scorer import distinct_share


def test_each_constant_is_the_best_training_report_for_its_metric(scorer):
    wordy = "The lungs are clear and the heart is of normal size and the bones are intact."
    reports = [wordy] * 3 + ["Edema.", "Mild edema.", "Edema has improved.", "Improving edema.", "Edema is worse."]
    constants = constant_reports(reports, scorer, seed=0)
    assert constants["constant"] == wordy
    assert "edema" in constants["constant_clinical"].lower()
    assert scorer.changes([constants["constant_change"]]) == [{("edema", "improving")}]


def test_shuffling_leaves_no_study_its_own_report():
    reports = list("abcdefg")
    moved = shuffled(reports, seed=3)
    assert sorted(moved) == reports
    assert not any(map(str.__eq__, reports, moved))


def test_reports_that_differ_only_in_spacing_and_case_are_not_distinct():
    assert distinct_share(["No edema.", "no  edema", "NO EDEMA.\n", "Edema."]) == 0.5
