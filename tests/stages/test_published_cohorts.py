"""R2Gen's annotation.json, on a download with MIMIC's layout."""

import json
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from mrid.errors import MridError
from mrid.evaluation.published import COLUMNS
from mrid.files import read_json, write_json, write_parquet
from mrid.images.store import ImageStore
from mrid.params.schema import DataParams, EvaluateParams
from mrid.workspace import Workspace
from tests.projects import run_stages
from tests.settings import all_params, image_params

# Image, patient, study and time in days. Study ids run against time, and "e" was taken before "c" on the same day.
IMAGES = [
    ("c", 19000001, 59000001, 5.9),
    ("d", 19000001, 59000001, 5.9),
    ("e", 19000001, 59000002, 5.1),
    ("a", 19000001, 59000003, 1.0),
    ("b", 19000001, 59000003, 1.0),
    ("f", 19000002, 59000004, 9.0),
]
ENTRIES = [
    {
        "id": image,
        "study_id": study,
        "subject_id": patient,
        "report": f"Findings of\n {study}.",
        "image_path": [f"p19/p{patient}/s{study}/{image}.jpg"],
        "split": "test",
    }
    for image, patient, study, _ in IMAGES
]
PARAMS = all_params(
    data=DataParams(path="mimic", max_unreadable=0.5),
    images=image_params(size=16, crop=16),
    evaluate=EvaluateParams(annotation="annotation.json", split="test"),
)


def write_source(split="test", kind="mimic"):
    images = pd.DataFrame(IMAGES, columns=["image_id", "patient_id", "study_id", "time"]).assign(split=split)
    write_parquet(Workspace.source / "studies/images.parquet", images.astype({"patient_id": "str", "study_id": "str"}))
    write_json(Workspace.source / "studies/source.json", {"kind": kind, "notes": {}})
    studies = images["study_id"].astype("str").unique()
    write_parquet(
        Workspace.reports, pd.DataFrame({"study_id": studies, "text": "Findings and impression of " + studies + "."})
    )


def cohort(name):
    return pd.read_parquet(Workspace.published / "cohorts.parquet").query("cohort == @name")


@pytest.fixture(autouse=True)
def _project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DVC_ROOT", raising=False)
    for entry in ENTRIES:
        file = Path("mimic/files", entry["image_path"][0])
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.linear_gradient("L").save(file)
    write_json(Path("annotation.json"), {"train": [], "val": [], "test": ENTRIES})
    write_source()


def test_without_an_annotation_the_table_is_empty():
    run_stages("published_cohorts", all_params())
    table = pd.read_parquet(Workspace.published / "cohorts.parquet")
    assert (len(table), list(table)) == (0, COLUMNS)
    assert not (Workspace.published / "images").exists()


def test_pairs_join_a_studys_first_image_to_the_previous_studys_last_by_day_alone():
    run_stages("published_cohorts", PARAMS)
    pairs, singles = cohort("longitudinal_mimic"), cohort("r2gen")
    assert pairs[["image_id", "prior_image_id", "reference"]].to_numpy().tolist() == [
        ["c", "b", "Findings and impression of 59000001."],
        ["e", "d", "Findings and impression of 59000002."],
    ]
    assert singles["image_id"].tolist() == ImageStore(Workspace.published / "images").ids == list("cdeabf")
    assert singles["prior_image_id"].isna().all()


def test_a_case_without_its_whole_report_is_counted_and_never_scored_on_findings_alone():
    write_parquet(Workspace.reports, pd.read_parquet(Workspace.reports).query("study_id != '59000004'"))
    run_stages("published_cohorts", PARAMS)
    assert cohort("r2gen")["image_id"].tolist() == list("cdeab")
    assert read_json(Workspace.published / "dropped.json") == {"r2gen": 1}


def test_cases_with_an_unreadable_image_are_counted():
    next(Path("mimic").rglob("b.jpg")).write_bytes(b"")
    run_stages("published_cohorts", PARAMS)
    assert cohort("longitudinal_mimic")["image_id"].tolist() == ["e"]
    assert read_json(Workspace.published / "dropped.json") == {"r2gen": 1, "longitudinal_mimic": 1}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"test": [', "cannot be read as JSON"),
        ("[]", "has no `test` list"),
        (json.dumps({"test": [{"id": "CXR1", "report": "", "image_path": ["0.png"]}]}), "has no `test` list"),
        (json.dumps({"test": []}), "is empty"),
        (json.dumps({"test": [ENTRIES[0] | {"report": None}]}), "not text"),
        (json.dumps({"test": ENTRIES + ENTRIES[:1]}), "twice: c"),
        (json.dumps({"test": [ENTRIES[0] | {"id": "z"}]}), "not in the metadata of data.path: z"),
    ],
)
def test_a_wrong_annotation_is_named(content, message):
    Path("annotation.json").write_text(content)
    with pytest.raises(MridError, match=message):
        run_stages("published_cohorts", PARAMS)


@pytest.mark.parametrize(
    ("source", "message"),
    [({"split": "train"}, "2 patients .* training split"), ({"kind": "openi"}, "goes with MIMIC")],
)
def test_data_that_does_not_fit_the_annotation_is_refused(source, message):
    write_source(**source)
    with pytest.raises(MridError, match=message):
        run_stages("published_cohorts", PARAMS)
