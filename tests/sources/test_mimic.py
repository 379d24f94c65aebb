import shutil

import pandas as pd
import pytest

from mrid.workspace import Workspace
from tests.sources.datasets import (
    JPG,
    METADATA,
    MIMIC_PRIORS,
    REPORTS,
    SPLIT,
    counted,
    dicom_id,
    film_file,
    mimic_reports,
    refusal,
    write_zip,
)


def edit(path, number, column, value):
    table = pd.read_csv(path, dtype=str)
    table.loc[table["dicom_id"] == dicom_id(number), column] = value
    table.to_csv(path, index=False)


def test_pairs_follow_time_and_not_ids(mimic, run):
    outputs = run(mimic)
    assert outputs.priors == MIMIC_PRIORS
    pairs = outputs.pairs.set_index("study_id")
    assert pairs.loc["50000012", "gap_days"] * 86_400 == pytest.approx(5 * 3600 + 15 * 60 + 2.873, abs=0.002)
    assert pairs.loc["50000022", "gap_days"] == 10
    assert pairs.loc["50000022", "split"] == "val"
    assert pairs.loc["50000013", "image_id"] == dicom_id(1)
    assert pairs.loc["50000011", "image_id"] == dicom_id(5)


def test_reports_are_parsed_into_sections(mimic, run):
    reports = run(mimic).reports.set_index("study_id")
    assert reports.loc["50000011"].to_dict() == {
        "findings": "Film 50000011.",
        "impression": "Fine.",
        "text": "Film 50000011. Fine.",
    }
    assert reports.loc["50000031"].isna().all()


def test_every_exclusion_is_counted(mimic, run):
    write_zip(mimic / REPORTS, {name: text for name, text in mimic_reports().items() if "50000042" not in name})
    cohort = run(mimic, max_unreadable=0.1).cohort
    assert cohort["listed"] == {"patients": 6, "studies": 15, "images": 17}
    assert counted(cohort["excluded_studies"]) == {"no_frontal_view": 2, "no_report": 1, "no_findings_or_impression": 1}
    assert counted(cohort["excluded_images"]) == {
        "lateral_or_other_view": 2,
        "unknown_view": 1,
        "study_has_another_frontal": 1,
        "no_text_and_not_a_prior": 2,
    }
    train = cohort["splits"]["train"]
    assert (train["patients"], train["studies"], train["with_prior"], train["pairs_that_skip_a_visit"]) == (3, 6, 3, 0)
    assert counted(cohort["priors_withheld"]) == {"unusable_study_between": 1}


@pytest.mark.parametrize("kept_bytes", [None, 0, 400], ids=["missing", "empty", "truncated"])
def test_a_broken_image_is_listed_and_its_patients_pairs_are_rebuilt(mimic, run, tmp_path, kept_bytes):
    whole = run(mimic).cohort["splits"]
    file = film_file(mimic, 3)
    file.unlink() if kept_bytes is None else file.write_bytes(file.read_bytes()[:kept_bytes])
    outputs = run(mimic, max_unreadable=0.1)
    assert outputs.priors["50000011"] is None
    assert "50000012" not in outputs.priors
    assert outputs.cohort["excluded_studies"]["unreadable_image"] == 1
    assert outputs.cohort["priors_withheld"]["unusable_study_between"] == 2
    assert outputs.cohort["splits"]["train"]["ids_sha256"] != whole["train"]["ids_sha256"]
    assert outputs.cohort["splits"]["test"] == whole["test"]
    assert pd.read_parquet(tmp_path / "project" / Workspace.images / "unreadable.parquet")["path"].tolist() == [
        str(file)
    ]


def test_a_studys_other_frontal_stands_in_for_an_unreadable_one(mimic, run):
    film_file(mimic, 5).write_bytes(b"<html>403</html>")
    assert run(mimic, max_unreadable=0.1).pairs.set_index("study_id").loc["50000011", "image_id"] == dicom_id(4)


def test_a_partial_download_runs_only_when_the_user_says_so(mimic, run):
    for group in ("p11", "p12"):
        shutil.rmtree(mimic / JPG / "files" / group)
    message = refusal(mimic)
    assert "8 of the 14 images" in message
    assert "data.partial" in message
    outputs = run(mimic, partial=True)
    assert set(outputs.pairs["patient_id"]) == {"10000001", "10000002"}
    assert counted(outputs.cohort["excluded_studies"]) == {"no_frontal_view": 2, "not_downloaded": 8}


def test_partial_reports_run_only_when_the_user_says_so(mimic, run):
    write_zip(mimic / REPORTS, {name: text for name, text in mimic_reports().items() if "/p10/" in name})
    assert "8 of 13 studies have no report" in refusal(mimic)
    assert run(mimic, partial=True).cohort["excluded_studies"]["no_report"] == 8


def test_a_study_with_no_date_has_no_prior_and_is_none(mimic, run):
    edit(mimic / METADATA, 3, "StudyDate", "")
    outputs = run(mimic)
    assert outputs.priors == MIMIC_PRIORS | {"50000012": None, "50000011": None}
    assert outputs.cohort["splits"]["train"]["time_unknown"] == 1


def test_a_study_with_no_clock_time_is_not_ordered_within_its_day(mimic, run):
    edit(mimic / METADATA, 3, "StudyTime", "")
    assert run(mimic).priors == MIMIC_PRIORS | {"50000012": None, "50000011": None}


def test_a_patient_with_no_split_is_counted(mimic, run):
    pd.read_csv(mimic / SPLIT).query("subject_id != 12000005").to_csv(mimic / SPLIT, index=False)
    assert run(mimic).cohort["notes"]["images_not_in_split_table"] == 2


@pytest.mark.parametrize(
    ("table", "column", "value", "expected"),
    [
        (SPLIT, "split", "test", "two splits (rows 2, 4)"),
        (METADATA, "StudyTime", "14:30:05", "row 4"),
        (METADATA, "StudyDate", "1/1/2150", "row 4"),
        (METADATA, "dicom_id", dicom_id(1), "row 4"),
    ],
)
def test_an_altered_table_is_refused(mimic, table, column, value, expected):
    edit(mimic / table, 3, column, value)
    assert expected in refusal(mimic)


@pytest.mark.parametrize("name", [METADATA, SPLIT, REPORTS])
def test_a_cut_off_download_is_named(mimic, name):
    (mimic / name).write_bytes((mimic / name).read_bytes()[:-60])
    message = refusal(mimic)
    assert str(mimic / name) in message
    assert "fetch it again" in message.lower()


def test_problems_of_every_kind_are_listed_at_once(mimic):
    (mimic / REPORTS).write_text("<html>Log in</html>")
    shutil.rmtree(mimic / JPG / "files/p12")
    _, *problems = refusal(
        mimic, ms_cxr_t="nowhere", chest_imagenome=str(mimic), progression_labels="x.csv"
    ).splitlines()
    causes = ["data.ms_cxr_t", "data.chest_imagenome", "as a zip", "data.progression_labels", "6 of the 14 images"]
    assert [cause in problem for cause, problem in zip(causes, problems, strict=True)] == [True] * 5
