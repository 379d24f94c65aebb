import json
import time
import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from mrid.errors import MridError
from mrid.sources.phantom import writer
from mrid.sources.phantom.writer import write_phantom
from mrid.text.vocabulary import PROGRESSION_FINDINGS

PATIENTS = 32


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("phantom")
    write_phantom(path, PATIENTS, workers=1)
    return path


def table(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def true_labels(patients):
    return {
        (visit.frontal.image_id, visit.prior.frontal.image_id, finding): change.direction
        for patient in patients
        for visit in patient.visits
        if visit.frontal
        for finding, change in visit.changes.items()
    }


def test_bytes_depend_on_neither_workers_nor_the_clock(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1e9)
    write_phantom(tmp_path, PATIENTS, workers=2)
    assert contents(tmp_path) == contents(folder)


def test_every_film_and_report_lies_where_the_tables_say(folder, cohort):
    metadata = table(folder / "mimic-cxr-jpg/2.1.0/mimic-cxr-2.0.0-metadata.csv.gz")
    studies = "files/p" + metadata.subject_id.str[:2] + "/p" + metadata.subject_id + "/s" + metadata.study_id
    root = folder / "mimic-cxr-jpg/2.1.0"
    assert {root / path for path in studies + "/" + metadata.dicom_id + ".jpg"} == set(root.rglob("*.jpg"))
    with zipfile.ZipFile(folder / "mimic-cxr/2.1.0/mimic-cxr-reports.zip") as reports:
        assert sorted(reports.namelist()) == sorted(set(studies + ".txt"))
    split = table(root / "mimic-cxr-2.0.0-split.csv.gz")
    assert list(split.dicom_id) == list(metadata.dicom_id)
    assert set(zip(split.subject_id, split.split, strict=True)) == {(p.patient_id, p.split) for p in cohort[:PATIENTS]}


def test_only_a_numeric_sort_of_date_and_time_gives_the_true_order(folder, cohort):
    metadata = pd.read_csv(folder / writer.METADATA)
    assert list(metadata.study_id) == list(metadata.sort_values(["subject_id", "study_id"]).study_id)
    in_time = metadata.sort_values(["StudyDate", "StudyTime"]).groupby("subject_id").study_id.unique()
    for patient in cohort[:PATIENTS]:
        assert list(in_time[int(patient.patient_id)]) == [int(visit.study_id) for visit in patient.visits]
    written = table(folder / writer.METADATA).StudyTime
    assert written.str.match(r"\d{1,5}\.").any() and written.str.contains(r"\.\d{6}").any()


def test_the_regenerated_film_is_the_one_on_disk(folder, cohort):
    patient = cohort[2]
    for visit in patient.visits:
        with Image.open(next(folder.rglob(f"{visit.frontal.image_id}.jpg"))) as saved:
            assert (saved.mode, saved.size) == ("L", (256, 256))
            assert np.abs(np.asarray(saved, dtype=float) - patient.draw(visit, visit.frontal)).mean() < 4
        assert patient.masks(visit, visit.frontal).keys() == visit.findings.keys()


def test_ms_cxr_t_labels_the_test_split_and_borrows_from_training(folder, cohort):
    rows = table(folder / writer.PROGRESSION).to_dict("records")
    assert all((folder / writer.IMAGES / f"{row['previous_dicom_id']}.jpg").is_file() for row in rows)
    written = {
        (row["dicom_id"].split("/")[-1], row["previous_dicom_id"].split("/")[-1], finding): direction
        for row in rows
        for finding in PROGRESSION_FINDINGS
        if (direction := row[f"{finding}_progression"])
    }
    assert cohort[3].split == "train"
    assert written == true_labels([cohort[3], *(patient for patient in cohort[:PATIENTS] if patient.split == "test")])


def test_scene_graphs_label_every_pair(folder, cohort):
    directions = {"improved": "improving", "no change": "stable", "worsened": "worsening"}
    findings = {"pulmonary edema/hazy opacity": "edema", "pleural effusion": "pleural_effusion"}
    written = {}
    with zipfile.ZipFile(folder / writer.SCENE_GRAPHS) as archive:
        for member in archive.namelist():
            for relation in json.loads(archive.read(member))["relationships"]:
                name, cue = (relation[key][0].split("|yes|")[1] for key in ("attributes", "relationship_names"))
                images = (relation[key].split("_")[0] for key in ("subject_id", "object_id"))
                written[*images, findings.get(name, name)] = directions[cue]
    assert written == true_labels(cohort[:PATIENTS])


def test_the_sentence_task_is_balanced(folder):
    rows = table(folder / writer.SIMILARITY)
    assert rows.category.value_counts().to_dict() == {"paraphrase": 50, "contradiction": 50}
    assert (rows.sentence_1 != rows.sentence_2).all()


def test_too_few_patients_are_refused(tmp_path):
    with pytest.raises(MridError, match="3 patients or more"):
        write_phantom(tmp_path, 2)
