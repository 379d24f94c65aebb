"""Writes a phantom to disk, as the files of MIMIC-CXR, MS-CXR-T and Chest ImaGenome.

The bytes depend on the seed, the number of patients and `timed`, and on nothing else.
"""

import csv
import gzip
import io
import json
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

from mrid.console import track
from mrid.errors import MridError
from mrid.files import atomic_path
from mrid.process import available_cores
from mrid.sources.phantom.course import Lesion, Progression, sample_lesion
from mrid.sources.phantom.drawing import FILM_SIZE
from mrid.sources.phantom.patient import Patient, Radiograph, Visit, make_patient
from mrid.sources.phantom.report import describe_change, describe_swapped, write_report
from mrid.text.vocabulary import PROGRESSION_FINDINGS

Row = dict[str, str | int | float]

IMAGES = "mimic-cxr-jpg/2.1.0/files"
METADATA = "mimic-cxr-jpg/2.1.0/mimic-cxr-2.0.0-metadata.csv.gz"
SPLIT = "mimic-cxr-jpg/2.1.0/mimic-cxr-2.0.0-split.csv.gz"
REPORTS = "mimic-cxr/2.1.0/mimic-cxr-reports.zip"
PROGRESSION = "ms-cxr-t/1.0.0/MS_CXR_T_temporal_image_classification_v1.0.0.csv"
SIMILARITY = "ms-cxr-t/1.0.0/MS_CXR_T_temporal_sentence_similarity_v1.0.0.csv"
SCENE_GRAPHS = "chest-imagenome/1.0.0/silver_dataset/scene_graph.zip"

# As in the real MS-CXR-T, some of its patients are in MIMIC's training split: one in this many.
BORROW_EVERY = 200
FIRST_BORROWED = 3
SENTENCE_PAIRS = 100
VIEW_MEANINGS = {"AP": "antero-posterior", "PA": "postero-anterior", "LATERAL": "lateral", "LL": "left lateral", "": ""}
CUES = {"improving": "improved", "stable": "no change", "worsening": "worsened"}
IMAGENOME_LABELS = {
    "consolidation": "anatomicalfinding|yes|consolidation",
    "edema": "anatomicalfinding|yes|pulmonary edema/hazy opacity",
    "pleural_effusion": "anatomicalfinding|yes|pleural effusion",
    "pneumonia": "disease|yes|pneumonia",
    "pneumothorax": "anatomicalfinding|yes|pneumothorax",
}

JPEG_QUALITY = 85
PATIENTS_PER_TASK = 16
MIN_PATIENTS = 3  # one for each split


def write_phantom(folder: Path, patients: int, seed: int = 0, workers: int | None = None, timed: bool = False) -> int:
    """Draw `patients` patients into `folder`, on every core unless told otherwise. Returns the number of films."""
    if patients < MIN_PATIENTS:
        raise MridError(f"A phantom of {patients} cannot fill three splits. Ask for {MIN_PATIENTS} patients or more.")
    drawn = track(
        _draw_patients(partial(_draw_patient, folder, seed, timed), patients, workers), "Drawing the phantom", patients
    )
    # MIMIC's tables are sorted by id, which says nothing about time.
    records = sorted(drawn, key=lambda one: one.split[0]["subject_id"])
    _write_table(folder / METADATA, [row for one in records for row in one.metadata])
    _write_table(folder / SPLIT, [row for one in records for row in one.split])
    _write_table(folder / PROGRESSION, [row for one in records for row in one.progression])
    _write_table(folder / SIMILARITY, _similarity_rows(seed))
    _write_archive(folder / REPORTS, [member for one in records for member in one.reports.items()])
    _write_archive(folder / SCENE_GRAPHS, [member for one in records for member in one.scene_graphs.items()])
    return sum(len(one.metadata) for one in records)


@dataclass
class _Records:
    """All but the images: table rows, and archive members by name."""

    metadata: list[Row] = field(default_factory=list)
    split: list[Row] = field(default_factory=list)
    progression: list[Row] = field(default_factory=list)
    reports: dict[str, str] = field(default_factory=dict)
    scene_graphs: dict[str, str] = field(default_factory=dict)


def _draw_patients(draw: Callable[[int], _Records], patients: int, workers: int | None) -> Iterator[_Records]:
    workers = min(workers or available_cores(), patients // PATIENTS_PER_TASK)
    if workers <= 1:
        yield from map(draw, range(patients))
        return
    with ProcessPoolExecutor(workers) as pool:
        yield from pool.map(draw, range(patients), chunksize=PATIENTS_PER_TASK)


def _draw_patient(folder: Path, seed: int, timed: bool, index: int) -> _Records:
    patient = make_patient(seed, index, timed)
    records = _Records()
    for visit in sorted(patient.visits, key=lambda visit: visit.study_id):
        study = _study_path(patient, visit)
        images = folder / IMAGES / study
        images.mkdir(parents=True, exist_ok=True)
        records.reports[f"files/{study}.txt"] = write_report(patient, visit)
        if row := _progression_row(patient, visit):
            records.progression.append(row)
        for film in visit.films:
            patient.draw(visit, film).save(images / f"{film.image_id}.jpg", quality=JPEG_QUALITY)
            records.metadata.append(_metadata_row(patient, visit, film))
            records.split.append(_split_row(patient, visit, film))
            if film is visit.frontal:
                name = f"scene_graph/{film.image_id}_SceneGraph.json"
                records.scene_graphs[name] = _scene_graph(patient, visit, film)
    return records


def _study_path(patient: Patient, visit: Visit) -> str:
    return f"p{patient.patient_id[:2]}/p{patient.patient_id}/s{visit.study_id}"


def _metadata_row(patient: Patient, visit: Visit, film: Radiograph) -> Row:
    procedure = "CHEST (PORTABLE AP)" if film.view == "AP" else "CHEST (PA AND LAT)"
    return {
        "dicom_id": film.image_id,
        "subject_id": patient.patient_id,
        "study_id": visit.study_id,
        "PerformedProcedureStepDescription": procedure,
        "ViewPosition": film.view,
        "Rows": FILM_SIZE,
        "Columns": FILM_SIZE,
        "StudyDate": f"{visit.time:%Y%m%d}",
        # A float, as in MIMIC: leading zeros are lost and rounding noise shows.
        "StudyTime": int(f"{visit.time:%H%M%S%f}"[:-3]) * 0.001,
        "ProcedureCodeSequence_CodeMeaning": procedure,
        "ViewCodeSequence_CodeMeaning": VIEW_MEANINGS[film.view],
        "PatientOrientationCodeSequence_CodeMeaning": "Erect",
    }


def _split_row(patient: Patient, visit: Visit, film: Radiograph) -> Row:
    ids = {"dicom_id": film.image_id, "study_id": visit.study_id, "subject_id": patient.patient_id}
    return {**ids, "split": patient.split}


def _progression_row(patient: Patient, visit: Visit) -> Row | None:
    """The visit's row in MS-CXR-T, if it has one."""
    included = patient.split == "test" or patient.index % BORROW_EVERY == FIRST_BORROWED
    changes = visit.changes
    if not (included and changes and visit.frontal and visit.prior and visit.prior.frontal):
        return None
    row: Row = {
        "dicom_id": f"{_study_path(patient, visit)}/{visit.frontal.image_id}",
        "previous_dicom_id": f"{_study_path(patient, visit.prior)}/{visit.prior.frontal.image_id}",
        "study_id": visit.study_id,
        "previous_study_id": visit.prior.study_id,
        "subject_id": patient.patient_id,
    }
    for finding in PROGRESSION_FINDINGS:
        row[f"{finding}_progression"] = changes[finding].direction if finding in changes else ""
        row[f"{finding}_label_quality"] = "multiple_experts" if finding in changes else ""
    return row


def _scene_graph(patient: Patient, visit: Visit, film: Radiograph) -> str:
    """Chest ImaGenome's file for a frontal film, without bounding boxes."""
    relationships: list[dict[str, Any]] = []
    if visit.prior and visit.prior.frontal:
        relationships = [
            {
                "subject_id": f"{film.image_id}_{region}",
                "object_id": f"{visit.prior.frontal.image_id}_{region}",
                "bbox_name": region,
                "relationship_names": [f"comparison|yes|{CUES[change.direction]}"],
                "attributes": [IMAGENOME_LABELS[finding]],
            }
            for finding, change in visit.changes.items()
            for region in _regions(change.lesion)
        ]
    labels: dict[str, list[list[str]]] = {}
    for finding, lesion in visit.findings.items():
        for region in _regions(lesion):
            labels.setdefault(region, []).append([IMAGENOME_LABELS[finding]])
    graph = {
        "image_id": film.image_id,
        "patient_id": int(patient.patient_id),
        "study_id": int(visit.study_id),
        "viewpoint": film.view,
        "StudyOrder": 1 + sum(other.time < visit.time for other in patient.visits),
        "StudyDateTime": f"{visit.time:%Y-%m-%d %H:%M:%S} UTC",
        "objects": [],
        "attributes": [
            {"bbox_name": region, "attributes": phrases, "comparison_cues": [[] for _ in phrases]}
            for region, phrases in labels.items()
        ],
        "relationships": relationships,
    }
    return json.dumps(graph)


def _similarity_rows(seed: int) -> list[Row]:
    """MS-CXR-T's sentence task. `Swaps` pairs differ in one change word, `RadGraph` pairs in their whole form."""
    random = Random(f"sentences {seed}")
    events = ("worse", "same", "better")
    rows: list[Row] = []
    while len(rows) < SENTENCE_PAIRS:
        paraphrase, swap = len(rows) % 2 == 0, len(rows) % 3 > 0
        lesion = sample_lesion(random.choice(PROGRESSION_FINDINGS), 2, random)
        event, other = random.sample(events, 2)
        first, second = Progression(lesion, event), Progression(lesion, event if paraphrase else other)
        if swap:
            one, two = describe_swapped(first, second, random)
        else:
            one, two = describe_change(first, random), describe_change(second, random)
        if one != two:
            category, subset = "paraphrase" if paraphrase else "contradiction", "Swaps" if swap else "RadGraph"
            rows.append({"sentence_1": one, "sentence_2": two, "category": category, "subset_name": subset})
    return rows


def _regions(lesion: Lesion) -> list[str]:
    return [f"{side} lung" for side in ("right", "left") if lesion.side in (side, "bilateral")]


def _write_table(path: Path, rows: list[Row]) -> None:
    text = io.StringIO()
    table = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    table.writeheader()
    table.writerows(rows)
    content = text.getvalue().encode()
    with atomic_path(path) as partial_path:
        partial_path.write_bytes(gzip.compress(content, 6, mtime=0) if path.suffix == ".gz" else content)


def _write_archive(path: Path, members: list[tuple[str, str]]) -> None:
    with atomic_path(path) as partial_path, zipfile.ZipFile(partial_path, "w") as archive:
        for name, text in members:
            # A bare ZipInfo is dated 1980, where a bare name would be dated now.
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
