"""A patient's share of each file of MIMIC-CXR, MS-CXR-T and Chest ImaGenome."""

import json
from random import Random
from typing import Any

from mrid.sources.phantom.course import Lesion, Progression, sample_lesion
from mrid.sources.phantom.drawing import FILM_SIZE
from mrid.sources.phantom.patient import Patient, Radiograph, Visit
from mrid.sources.phantom.phrasing import describe_change, describe_swapped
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


def study_path(patient: Patient, visit: Visit) -> str:
    return f"p{patient.patient_id[:2]}/p{patient.patient_id}/s{visit.study_id}"


def metadata_row(patient: Patient, visit: Visit, film: Radiograph) -> Row:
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


def split_row(patient: Patient, visit: Visit, film: Radiograph) -> Row:
    ids = {"dicom_id": film.image_id, "study_id": visit.study_id, "subject_id": patient.patient_id}
    return {**ids, "split": patient.split}


def progression_row(patient: Patient, visit: Visit) -> Row | None:
    """The visit's row in MS-CXR-T, if it has one."""
    included = patient.split == "test" or patient.index % BORROW_EVERY == FIRST_BORROWED
    changes = visit.changes
    if not (included and changes and visit.frontal and visit.prior and visit.prior.frontal):
        return None
    row: Row = {
        "dicom_id": f"{study_path(patient, visit)}/{visit.frontal.image_id}",
        "previous_dicom_id": f"{study_path(patient, visit.prior)}/{visit.prior.frontal.image_id}",
        "study_id": visit.study_id,
        "previous_study_id": visit.prior.study_id,
        "subject_id": patient.patient_id,
    }
    for finding in PROGRESSION_FINDINGS:
        row[f"{finding}_progression"] = changes[finding].direction if finding in changes else ""
        row[f"{finding}_label_quality"] = "multiple_experts" if finding in changes else ""
    return row


def scene_graph(patient: Patient, visit: Visit, film: Radiograph) -> str:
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


def similarity_rows(seed: int) -> list[Row]:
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
