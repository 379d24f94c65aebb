import pytest

from tests.sources.datasets import MANIFEST, counted, manifest_with, write_manifest, write_rows

# Rows 2, 3 and 5 are one patient's studies c, b and a, in that order. Row 4 is b's lateral film.
STORY = [(2, "report", "Large effusion."), (3, "report", "Resolved."), (5, "report", "New small effusion.")]
SAME_DAY = [(row, "date", "2020-01-25") for row in (3, 4, 5)]
DOUBTS = {
    "a blank view": ([(3, "view", "")], {"unusable_study_between": 1}),
    "only a lateral": ([(3, "view", "LL")], {"unusable_study_between": 1}),
    "a missing file": ([(3, "image", "gone.png")], {"unusable_study_between": 1}),
    "no report either": ([(3, "view", ""), (3, "report", "")], {"unusable_study_between": 1}),
    "one day": (SAME_DAY, {"order_unknown": 2}),
    "one day and a blank view": ([*SAME_DAY, (3, "view", "")], {"order_unknown": 1}),
    "one day and one time": ([*SAME_DAY, (5, "time", "14:00")], {"order_unknown": 2}),
    "one day in two spellings": ([(5, "date", "2020-01-25T21:00:00-05:00")], {"order_unknown": 2}),
    "two possible priors": ([(2, "date", "2020-01-25")], {"order_unknown": 1}),
    "no date": ([(3, "date", ""), (4, "date", "")], {"patient_has_an_undated_study": 1}),
}


@pytest.mark.parametrize(("changes", "withheld"), DOUBTS.values(), ids=DOUBTS)
def test_a_report_that_may_compare_with_another_film_gives_no_pair_or_label(tmp_path, run, changes, withheld):
    outputs = run(write_manifest(tmp_path, manifest_with(*STORY, *changes)), labels=True, max_unreadable=0.2)
    assert outputs.priors["a"] is None
    assert outputs.priors["e"] == "d"
    assert "a" not in set(outputs.labels["study_id"])
    assert counted(outputs.cohort["priors_withheld"]) == withheld


def test_the_users_label_across_such_a_study_counts_only_if_it_names_its_prior(tmp_path, run):
    header = ["study_id", "prior_study_id", "finding", "direction"]
    labels = write_rows(tmp_path / "labels.csv", [header, ["a", "", "edema", "new"], ["a", "c", "effusion", "better"]])
    manifest = write_manifest(tmp_path, manifest_with(*STORY, (3, "view", "")))
    outputs = run(manifest, labels=True, progression_labels=str(labels))
    assert [row for row in outputs.label_rows("study_id", "direction") if row[0] == "a"] == [("a", "improving")]


@pytest.mark.parametrize("report", ["", MANIFEST[2][-1]])
@pytest.mark.parametrize("time", ["", "09:01"])
@pytest.mark.parametrize(("view", "without"), [("Lateral", []), ("Lateral", ["study_id"]), ("", ["study_id"])])
def test_a_visits_other_film_on_a_row_of_its_own_costs_no_pair(tmp_path, run, report, time, view, without):
    changes = [(4, "study_id", "z"), (4, "view", view), (4, "report", report), (3, "time", "09:00"), (4, "time", time)]
    outputs = run(write_manifest(tmp_path, manifest_with(*changes, without=without)))
    assert outputs.pairs["prior_image_id"].tolist()[1:3] == ["films/1.png", "films/2.png"]


def test_a_placeholder_date_is_no_prior(tmp_path, run):
    outputs = run(write_manifest(tmp_path, manifest_with((2, "date", "1900-01-01"))))
    assert (outputs.priors["b"], outputs.priors["a"]) == (None, "b")
    assert counted(outputs.cohort["priors_withheld"]) == {"gap_too_long": 1}
