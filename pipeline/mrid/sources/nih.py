"""NIH ChestX-ray14: frontal films in series, with labels that software mined from reports. It has no dates."""

from pathlib import Path

import pandas as pd

from mrid.errors import MridError
from mrid.sources.cohort.splits import hashed_splits
from mrid.sources.cohort.studies import classify_views, in_given_order
from mrid.sources.label_reports import LabeledStudies
from mrid.sources.reader import Reader, Request
from mrid.sources.source import Source
from mrid.tables.read import read_table

TABLE, OLD_TABLE = "Data_Entry_2017_v2020.csv", "Data_Entry_2017.csv"
TEST_LIST = "test_list.txt"
COLUMNS = ["image_index", "finding_labels", "follow_up", "patient_id", "view_position"]
NORMAL = "No Finding"
FINDINGS = {
    "Atelectasis": "atelectasis",
    "Cardiomegaly": "cardiomegaly",
    "Consolidation": "consolidation",
    "Edema": "edema",
    "Effusion": "pleural_effusion",
    "Infiltration": "lung_opacity",
    "Mass": "lung_lesion",
    "Nodule": "lung_lesion",
    "Pleural_Thickening": "pleural_other",
    "Pneumonia": "pneumonia",
    "Pneumothorax": "pneumothorax",
}
# These are outside the scored findings, but a film that has one is not normal.
OTHERS = {"Emphysema": "emphysema", "Fibrosis": "fibrosis", "Hernia": "hernia"}


def _read_nih(request: Request) -> Source:
    folder = request.path
    if not (folder / TABLE).is_file():
        raise MridError(
            f"{folder} has only {OLD_TABLE}, whose follow-up numbers are not in time order. "
            f"Put {TABLE} beside it, from nihcc.app.box.com/v/ChestXray-NIHCC."
        )
    listed = read_table(folder / TABLE, COLUMNS)
    table = listed.drop_duplicates(COLUMNS)
    studies = table["image_index"].str.replace(r"\.\w+$", "", regex=True)
    order = pd.to_numeric(table["follow_up"], errors="coerce")
    labels = table["finding_labels"].str.split("|").explode().str.strip()
    faults = {
        "Image Index in {} is blank or repeated.": (studies == "") | studies.duplicated(keep=False),
        "Patient ID in {} is not a whole number.": ~table["patient_id"].str.fullmatch(r"\d+"),
        "Follow-up # in {} is not a number.": order.isna(),
        "Finding Labels in {} is blank, or has a name that is not NIH's.": ~labels.isin([NORMAL, *FINDINGS, *OTHERS]),
    }
    request.problems.add_rows(TABLE, {f"{fault} Fetch the table again.": rows for fault, rows in faults.items()})
    request.problems.raise_any()

    files = _image_files(folder)
    images = pd.DataFrame(
        {
            "patient_id": table["patient_id"],
            "study_id": studies,
            "image_id": studies,
            "view": classify_views(table["view_position"]),
            "split": _splits(table["patient_id"], studies, request),
            "path": [files.get(study, f"images/{study}.png") for study in studies],
        }
    )
    images = in_given_order(images, order)
    present = pd.DataFrame({"study_id": studies[labels.index], "finding": labels.map(FINDINGS | OTHERS)}).dropna()
    notes = {
        "repeated_rows_dropped": len(listed) - len(table),
        "labels_that_are_not_predicted": int(labels.isin(list(OTHERS)).sum()),
    }
    reports = LabeledStudies(images, studies, present).reports()
    return Source("nih", "NIH ChestX-ray14", images, folder, reports, notes=notes)


READER = Reader(
    expects=f"NIH ChestX-ray14's folder, with {TABLE}",
    recognises=lambda path: any((path / name).is_file() for name in (TABLE, OLD_TABLE)),
    read=_read_nih,
    own_files=r"Data_Entry_2017(_v2020)?\.csv",
)


def _image_files(folder: Path) -> dict[str, str]:
    """By name without its suffix, since smaller copies of the set are often JPEG."""
    return {
        file.stem: file.relative_to(folder).as_posix()
        for pattern in ("images_*/images/*", "images/*")
        for file in sorted(folder.glob(pattern))
        if file.suffix.lower() in (".png", ".jpg", ".jpeg")
    }


def _splits(patients: pd.Series, studies: pd.Series, request: Request) -> pd.Series:
    """NIH's test patients, if its list is there. It has no validation split, so that is drawn from the rest."""
    if not (test_list := request.path / TEST_LIST).is_file():
        return patients.map(hashed_splits(patients, patients, request.params))
    tested = [Path(name).stem for name in test_list.read_text(encoding="utf-8-sig").split()]
    rest = patients[~patients.isin(patients[studies.isin(tested)])]
    return patients.map(hashed_splits(rest, rest, request.params.model_copy(update={"test_share": 0}))).fillna("test")
