"""Small invented datasets whose right answers can be worked out by eye, and the data stages to run on them."""

import csv
import hashlib
import json
import zipfile
from contextlib import chdir
from dataclasses import dataclass

import pandas as pd
import pytest
from PIL import Image

from mrid.errors import MridError
from mrid.files import read_json
from mrid.params.schema import DataParams
from mrid.sources.load import load_dataset
from mrid.text.vocabulary import PROGRESSION_FINDINGS
from mrid.workspace import Workspace
from tests import projects
from tests.settings import all_params, image_params, runtime_params

JPG = "mimic-cxr-jpg/2.1.0"
METADATA = f"{JPG}/mimic-cxr-2.0.0-metadata.csv.gz"
SPLIT = f"{JPG}/mimic-cxr-2.0.0-split.csv.gz"
REPORTS = "mimic-cxr/2.1.0/mimic-cxr-reports.zip"

# Image number, patient, study, view, date, time, split. Ids run against time, and so do times sorted as text.
FILMS = [
    (1, "10000001", "50000013", "PA", "21500101", "91502.25", "train"),
    (2, "10000001", "50000013", "LATERAL", "21500101", "91502.25", "train"),
    (3, "10000001", "50000012", "AP", "21500101", "143005.12300000002", "train"),
    (4, "10000001", "50000011", "AP", "21500103", "742.5", "train"),
    (5, "10000001", "50000011", "PA", "21500103", "742.5", "train"),
    (6, "10000002", "50000021", "AP", "21600301", "0.25", "validate"),
    (7, "10000002", "50000022", "AP", "21600311", "0.25", "validate"),
    (8, "11000003", "50000031", "AP", "21700101", "120000.0", "train"),
    (9, "11000003", "50000032", "LL", "21700102", "120000.0", "train"),
    (10, "11000003", "50000033", "", "21700103", "120000.0", "train"),
    (11, "11000003", "50000034", "AP", "21700104", "120000.0", "train"),
    (12, "12000004", "50000041", "AP", "21800101", "120000.0", "test"),
    (13, "12000004", "50000042", "AP", "21800102", "120000.0", "test"),
    (14, "12000005", "50000051", "AP", "21900101", "120000.0", "train"),
    (15, "12000005", "50000052", "AP", "21900102", "120000.0", "train"),
    (16, "12000006", "50000061", "AP", "21950101", "120000.0", "validate"),
    (17, "12000006", "50000062", "AP", "21950102", "120000.0", "validate"),
]
NO_SECTIONS = "50000031"
MIMIC_PRIORS = {
    "50000013": None,
    "50000012": "50000013",
    "50000011": "50000012",
    "50000021": None,
    "50000022": "50000021",
    "50000034": None,  # Two studies with no frontal view came after 50000031.
    "50000041": None,
    "50000042": "50000041",
    "50000051": None,
    "50000052": "50000051",
    "50000061": None,
    "50000062": "50000061",
}

MANIFEST = [
    ["patient_id", "study_id", "date", "view", "split", "image", "report"],
    ["007", "c", "2020-01-05", "PA", "train", "films/1.png", "Small left effusion, près de la base."],
    ["007", "b", "2020-01-25", "AP Supine", "train", "films/2.png", "Findings: The effusion has increased."],
    ["007", "b", "2020-01-25", "Lateral", "train", "films/3.png", ""],
    ["007", "a", "2020-02-03", "frontal", "train", "films/4.png", "The edema has improved; no pneumothorax."],
    ["7", "d", "2020-03-14", "AP", "val", "films/5.png", "Clear lungs."],
    ["7", "e", "2020-03-20", "AP", "val", "films/6.png", "New right pneumothorax."],
    ["024e7871", "f", "2021-06-30", "PA", "test", "films/7.png", "Mild edema."],
    ["024e7871", "g", "2021-07-01", "PA", "test", "films/8.png", "The edema is unchanged."],
]
MANIFEST_PRIORS = {"c": None, "b": "c", "a": "b", "d": None, "e": "d", "f": None, "g": "f"}


def dicom_id(number):
    return "-".join([f"{number:08x}"] * 5)


def film_path(number):
    _, patient, study, *_ = FILMS[number - 1]
    return f"p{patient[:2]}/p{patient}/s{study}/{dicom_id(number)}"


def film_file(root, number):
    return root / JPG / "files" / f"{film_path(number)}.jpg"


def draw(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    blots = hashlib.shake_256(path.name.encode()).digest(16 * 16)  # No two are copies, or nearly so.
    Image.frombytes("L", (16, 16), blots).resize((64, 64)).save(path)


def write_rows(path, rows, encoding="utf-8", **dialect):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def write_zip(path, members):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return path


def mimic_reports():
    reports = {}
    for _, patient, study, *_ in FILMS:
        body = (
            " COMPARISON:  None.\n" if study == NO_SECTIONS else f" FINDINGS:  Film {study}.\n \n IMPRESSION:\n Fine.\n"
        )
        reports[f"files/p{patient[:2]}/p{patient}/s{study}.txt"] = f"{'FINAL REPORT':>45}\n{body}"
    return reports


def write_mimic(root):
    table = pd.DataFrame(
        [(dicom_id(number), *rest) for number, *rest in FILMS],
        columns=["dicom_id", "subject_id", "study_id", "ViewPosition", "StudyDate", "StudyTime", "split"],
    )
    for number, *_ in FILMS:
        draw(film_file(root, number))
    table.drop(columns="split").to_csv(root / METADATA, index=False)
    table[["dicom_id", "study_id", "subject_id", "split"]].to_csv(root / SPLIT, index=False)
    write_zip(root / REPORTS, mimic_reports())
    return root


def write_ms_cxr_t(folder, labelled):
    """`labelled` maps a current and a prior film's numbers to the direction of each labelled finding."""
    header = ["dicom_id", "previous_dicom_id", "study_id", "previous_study_id", "subject_id"]
    rows = [header + [f"{finding}_progression" for finding in PROGRESSION_FINDINGS]]
    for (current, prior), directions in labelled.items():
        ids = [film_path(current), film_path(prior), FILMS[current - 1][2], FILMS[prior - 1][2], FILMS[current - 1][1]]
        rows.append(ids + [directions.get(finding, "") for finding in PROGRESSION_FINDINGS])
    return write_rows(folder / "MS_CXR_T_temporal_image_classification_v1.0.0.csv", rows)


def write_chest_imagenome(folder, relations, form="zip"):
    """Each relation is a current and a prior film's numbers, a region, cues and labels."""
    rows, graphs = [["relationship_id", "subject_id", "object_id", "bbox", "comparison", "attribute"]], {}
    for current, prior, region, cues, labels in relations:
        ends = {"subject_id": f"{dicom_id(current)}_{region}", "object_id": f"{dicom_id(prior)}_{region}"}
        rows.append([len(rows), *ends.values(), region, ";;".join(cues), ";;".join(labels)])
        graph = graphs.setdefault(f"scene_graph/{dicom_id(current)}_SceneGraph.json", {"relationships": []})
        graph["relationships"].append({**ends, "relationship_names": [f"comparison|yes|{cue}" for cue in cues]})
        graph["relationships"][-1]["attributes"] = labels
    if form == "table":
        return write_rows(folder / "scene_tabular/comparison_relations_tabular.txt", rows, delimiter="\t")
    archive = write_zip(folder / "scene_graph.zip", {name: json.dumps(graph) for name, graph in graphs.items()})
    return unzip(archive, folder) if form == "folder" else archive


def unzip(archive, folder):
    with zipfile.ZipFile(archive) as opened:
        opened.extractall(folder)
    archive.unlink()
    return folder


def write_manifest(folder, rows=MANIFEST, name="manifest.csv", **saved_as):
    for number in range(1, len(MANIFEST)):
        draw(folder / f"films/{number}.png")
    return write_rows(folder / name, rows, **saved_as)


def manifest_with(*changes, without=()):
    """The manifest's rows with cells changed, each as (row in the file, column, value), and columns removed."""
    table = pd.DataFrame(MANIFEST[1:], columns=MANIFEST[0], index=range(2, len(MANIFEST) + 1))
    for row, column, value in changes:
        table.loc[row, column] = value
    table = table.drop(columns=list(without)).fillna("")
    return [list(table.columns), *table.to_numpy().tolist()]


@dataclass
class Outputs:
    reports: pd.DataFrame
    pairs: pd.DataFrame
    cohort: dict
    labels: pd.DataFrame | None = None
    label_summary: dict | None = None

    @property
    def priors(self):
        priors = self.pairs["prior_study_id"].astype(object)
        return dict(zip(self.pairs["study_id"], priors.where(priors.notna(), None), strict=True))

    def label_rows(self, *columns):
        return sorted(self.labels[list(columns)].itertuples(index=False, name=None))


def run_stages(project, path, labels=False, **data):
    params = all_params(
        data=DataParams(path=str(path), **data),
        images=image_params(size=32, crop=16),  # A sketch needs 19 frequencies, which 16 pixels lack.
        runtime=runtime_params(workers=1),
    )
    project.mkdir(exist_ok=True)
    with chdir(project):
        projects.run_stages("source parse_reports pack_images build_pairs", params)
        outputs = Outputs(
            pd.read_parquet(Workspace.reports), pd.read_parquet(Workspace.pairs), read_json(Workspace.cohort)
        )
        if labels:
            projects.run_stages("build_labels", params)
            outputs.labels, outputs.label_summary = (
                pd.read_parquet(Workspace.labels),
                read_json(Workspace.labels_summary),
            )
    return outputs


def load(path, **data):
    return load_dataset(DataParams(path=str(path), **data), path.parent)


def refusal(path, **data):
    with pytest.raises(MridError) as error:
        load(path, **data)
    return str(error.value)


def counted(reasons):
    return {reason: count for reason, count in reasons.items() if count}
