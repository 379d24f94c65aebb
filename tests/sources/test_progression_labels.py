import re
from pathlib import Path

import pandas as pd
import pytest

from mrid.errors import MridError
from mrid.sources.cohort.progression_labels import build_labels
from mrid.sources.cohort.user_labels import read_user_labels
from mrid.sources.source import LABEL_COLUMNS
from mrid.tables.frames import empty_table
from tests.sources.datasets import (
    JPG,
    counted,
    dicom_id,
    film_file,
    load,
    refusal,
    write_chest_imagenome,
    write_manifest,
    write_ms_cxr_t,
    write_rows,
)

EDEMA = "anatomicalfinding|yes|pulmonary edema/hazy opacity"
EFFUSION = "anatomicalfinding|yes|pleural effusion"
# A patient each from test, train and val.
MS_CXR_T = {
    (13, 12): {"edema": "improving", "pneumonia": "stable"},
    (15, 14): {"pleural_effusion": "worsening"},
    (17, 16): {"pneumothorax": "stable"},
}
RELATIONS = [
    (3, 1, "left lung", ["worsened"], [EFFUSION, "disease|yes|pneumonia", "anatomicalfinding|no|pneumothorax"]),
    (3, 1, "right lung", ["worsened"], [EFFUSION, "anatomicalfinding|yes|lung opacity"]),
    (5, 3, "left lung", ["improved"], [EFFUSION]),
    (5, 3, "right lung", ["worsened"], [EFFUSION]),  # The regions disagree.
    (5, 3, "left lung", ["improved", "no change"], [EDEMA]),  # So do the cues.
    (11, 8, "left lung", ["improved"], [EDEMA]),  # The report compares with a study between the two.
    (1, 3, "left lung", ["improved"], [EDEMA]),  # The "prior" is later.
    (99, 1, "left lung", ["improved"], [EDEMA]),
    (7, 6, "left lung", ["no change"], [EDEMA]),
    (13, 12, "left lung", ["worsened"], [EDEMA]),
    (15, 14, "left lung", ["worsened"], [EFFUSION]),
    (17, 16, "left lung", ["worsened"], [EFFUSION]),
]
HEADER = ["study_id", "prior_study_id", "finding", "direction"]


@pytest.fixture
def labelled_mimic(mimic):
    write_ms_cxr_t(mimic / "ms-cxr-t/1.0.0", MS_CXR_T)
    return mimic


@pytest.mark.parametrize("form", ["zip", "folder", "table"])
def test_chest_imagenome_trains_and_ms_cxr_t_tests(labelled_mimic, run, form):
    write_chest_imagenome(labelled_mimic / "chest-imagenome/1.0.0/silver_dataset", RELATIONS, form)
    outputs = run(labelled_mimic / JPG, labels=True)
    assert outputs.label_rows("split", "origin", "image_id", "prior_image_id", "finding", "direction") == [
        ("test", "ms_cxr_t", dicom_id(13), dicom_id(12), "edema", "improving"),
        ("test", "ms_cxr_t", dicom_id(13), dicom_id(12), "pneumonia", "stable"),
        ("test", "ms_cxr_t", dicom_id(15), dicom_id(14), "pleural_effusion", "worsening"),
        ("test", "ms_cxr_t", dicom_id(17), dicom_id(16), "pneumothorax", "stable"),
        ("train", "chest_imagenome", dicom_id(3), dicom_id(1), "pleural_effusion", "worsening"),
        ("train", "chest_imagenome", dicom_id(3), dicom_id(1), "pneumonia", "worsening"),
        ("val", "chest_imagenome", dicom_id(7), dicom_id(6), "edema", "stable"),
    ]
    assert counted(outputs.label_summary["dropped"]["chest_imagenome"]) == {
        "image_not_listed": 1,
        "ms_cxr_t_patient": 2,
        "split_has_a_better_origin": 1,
        "no_prior": 2,
        "directions_conflict": 2,
    }


def test_a_report_that_repeats_its_prior_gives_no_label_and_is_counted():
    pairs = pd.DataFrame({"study_id": ["b", "c"], "prior_study_id": ["a", "b"], "patient_id": "p", "split": "train"})
    pairs = pairs.assign(image_id=pairs["study_id"], prior_image_id=pairs["prior_study_id"])
    reports = pd.DataFrame({"study_id": ["a", "b", "c"], "text": ["Edema.", "Edema is worse.", "EDEMA IS WORSE."]})
    labels, summary = build_labels(empty_table(LABEL_COLUMNS), None, pd.DataFrame(), ["a", "b", "c"], pairs, reports)
    assert labels[["study_id", "direction"]].to_numpy().tolist() == [["b", "worsening"]]
    assert counted(summary["dropped"]["rule_labeler"]) == {"same_report": 1}


def test_ms_cxr_t_patients_are_in_no_training_or_validation_data(labelled_mimic, run, tmp_path):
    own = [HEADER, *([study, "", "edema", "stable"] for study in ("50000012", "50000022", "50000052", "50000062"))]
    outputs = run(labelled_mimic, labels=True, progression_labels=str(write_rows(tmp_path / "own.csv", own)))
    assert set(outputs.pairs.query("split != 'test'")["patient_id"]) == {"10000001", "10000002", "11000003"}
    assert set(outputs.labels.query("split != 'test'")["patient_id"]) == {"10000001", "10000002"}
    assert set(outputs.pairs.query("split == 'test'")["patient_id"]) == {"12000004"}
    assert outputs.cohort["excluded_studies"]["ms_cxr_t_patient"] == 4
    assert counted(outputs.cohort["notes"]) == {
        "ms_cxr_t_patients_taken_from_train": 1,
        "ms_cxr_t_patients_taken_from_val": 1,
    }


def test_ms_cxr_t_keeps_images_that_the_cohort_drops_and_counts_unreadable_ones(mimic, run, tmp_path):
    labelled = {(10, 8): {"edema": "stable"}, (10, 9): {"edema": "improving"}, (13, 12): {"edema": "stable"}}
    file = write_ms_cxr_t(tmp_path / "elsewhere", labelled)
    film_file(mimic, 12).write_bytes(b"")
    outputs = run(mimic, labels=True, ms_cxr_t=str(file), max_unreadable=0.1)
    assert outputs.label_rows("image_id", "prior_image_id", "direction") == [
        (dicom_id(10), dicom_id(8), "stable"),
        (dicom_id(10), dicom_id(9), "improving"),
    ]
    assert counted(outputs.label_summary["dropped"]["ms_cxr_t"]) == {"image_not_packed": 1}


def test_the_sentence_task_is_read_without_its_subset_column(labelled_mimic):
    rows = [["sentence_1", "sentence_2", "category"], ["Edema is worse.", "Edema is better.", "Contradiction"]]
    write_rows(labelled_mimic / "ms-cxr-t/1.0.0/MS_CXR_T_temporal_sentence_similarity_v1.0.0.csv", rows)
    sentences = load(labelled_mimic).source.sentences
    assert sentences.to_numpy().tolist() == [["Edema is worse.", "Edema is better.", "contradiction", ""]]


def test_faulty_label_downloads_are_refused_together(mimic):
    write_ms_cxr_t(mimic, {(13, 12): {"edema": "better"}})
    archive = write_chest_imagenome(mimic, RELATIONS)
    archive.write_bytes(archive.read_bytes()[:500])
    message = refusal(mimic)
    assert "scene_graph.zip is not a whole zip" in message
    assert "a progression in row 2 is not one of improving, stable, worsening" in message


def test_own_labels_take_their_splits_and_the_reports_label_the_rest(tmp_path, run):
    rows = [
        HEADER,
        ["a", "c", "Pleural Effusion", "Resolved"],
        ["a", "NA", "oedema", "worse"],
        ["c", "", "edema", "new"],
    ]
    outputs = run(write_manifest(tmp_path), labels=True, progression_labels=str(write_rows(tmp_path / "own.csv", rows)))
    assert outputs.label_rows("split", "origin", "image_id", "prior_image_id", "finding", "direction") == [
        ("test", "rule_labeler", "films/8.png", "films/7.png", "edema", "stable"),
        ("train", "manifest", "films/4.png", "films/1.png", "pleural_effusion", "improving"),
        ("train", "manifest", "films/4.png", "films/2.png", "edema", "worsening"),
        ("val", "rule_labeler", "films/6.png", "films/5.png", "pneumothorax", "worsening"),
    ]
    assert counted(outputs.label_summary["dropped"]["manifest"]) == {"no_prior": 1}
    assert outputs.label_summary["splits"]["train"]["findings"]["edema"] == {
        "improving": 0,
        "stable": 0,
        "worsening": 1,
    }


def test_every_fault_of_own_labels_is_listed_by_row(tmp_path):
    rows = [
        HEADER,
        ["z", "", "edema", "stable"],
        ["a", "z", "edema", "stable"],
        ["a", "d", "edema", "stable"],
        ["c", "a", "edema", "stable"],
        ["a", "", "fracture", "stable"],
        ["b", "", "edema", "up"],
        ["e", "", "edema", "stable"],
        ["e", "", "edema", "worsening"],
    ]
    labels = write_rows(tmp_path / "own.csv", rows)
    _, *problems = refusal(write_manifest(tmp_path), progression_labels=str(labels)).splitlines()
    starts = [
        "study_id in row 2 is not a study",
        "prior_study_id in row 3 is not a study",
        "the prior in row 4 is another patient's",
        "the prior in row 5 is not the earlier",
        "finding in row 6 must be one of",
        "direction in row 7 must be one of",
        "one finding of one pair has different directions in rows 8, 9",
    ]
    for problem, start in zip(problems, starts, strict=True):
        assert problem.startswith(f"- own.csv: {start}")


def test_a_label_may_not_name_a_prior_that_is_over_ten_years_older(tmp_path):
    images = pd.DataFrame({"patient_id": "1", "study_id": ["old", "new"], "time": [0.0, 43_000.0], "split": "test"})
    with pytest.raises(MridError, match="the prior in row 2 is over ten years older"):
        read_user_labels(write_rows(tmp_path / "own.csv", [HEADER, ["new", "old", "edema", "stable"]]), images)


def test_a_label_for_another_finding_is_accepted_after_the_step_that_its_refusal_gives(tmp_path):
    manifest = write_manifest(tmp_path)
    labels = str(write_rows(tmp_path / "own.csv", [HEADER, ["a", "", "Lung opacity", "worse"]]))
    step = r"copy (.+) into a folder, add the finding to `progression` in the copy, and set data\.lexicon to that"
    packaged = Path(re.search(step, refusal(manifest, progression_labels=labels))[1])
    (folder := tmp_path / "words").mkdir()
    (folder / packaged.name).write_text(
        packaged.read_text().replace("progression = [", 'progression = ["lung_opacity", ')
    )
    accepted = load(manifest, progression_labels=labels, lexicon=str(folder)).source.progression
    assert accepted[["finding", "direction"]].to_numpy().tolist() == [["lung_opacity", "worsening"]]
