"""CheXpert Plus: Stanford's films and reports. A patient's studies have an order, but no dates."""

from pathlib import Path

import pandas as pd

from mrid.errors import MridError
from mrid.params.schema import DataParams
from mrid.sources.cells import user_columns
from mrid.sources.cohort.splits import given_splits, hashed_splits
from mrid.sources.cohort.studies import classify_views, in_given_order
from mrid.sources.reader import Reader, Request
from mrid.sources.source import Reports, Source
from mrid.tables.read import read_table

TABLE = "df_chexpert_plus_240401.csv"
ORDER = "patient_report_date_order"  # The number in a study's folder name is not its place in time.
COLUMNS = [
    *("path_to_image", "deid_patient_id", ORDER, "frontal_lateral", "ap_pa", "split"),
    *("section_findings", "section_impression"),
]
OPTIONAL = ["path_to_dcm", "section_clinical_history", "section_history"]
IMAGE_PATH = r"^(?P<stem>\w+/(?P<patient>patient\d+)/(?P<study>study\d+)/view\w+)\.\w+$"
# Where the zips may have been unpacked, best first
IMAGE_FOLDERS = ("PNG/", "PNG/PNG/", "", "DICOM/Uncompressed/")


def _read_chexpert_plus(request: Request) -> Source:
    listed = user_columns(read_table(request.path / TABLE, COLUMNS, OPTIONAL), [*COLUMNS, *OPTIONAL])
    if listed.empty:
        raise MridError(f"{TABLE} has a header but no rows. Fetch it again.")
    table = listed.drop_duplicates()
    named, patients = table["path_to_image"].str.extract(IMAGE_PATH), table["deid_patient_id"]
    order = pd.to_numeric(table[ORDER], errors="coerce")
    faults = {
        "path_to_image in {} is not an image of that row's patient.": named["patient"] != patients,
        "path_to_image in {} is repeated.": table["path_to_image"].duplicated(keep=False),
        f"{ORDER} in {{}} is not a number.": order.isna() & (table[ORDER] != ""),
        "split in {} is blank.": table["split"] == "",
    }
    request.problems.add_rows(TABLE, {f"{fault} Fetch the table again.": rows for fault, rows in faults.items()})
    request.problems.raise_any()

    studies = patients + "_" + named["study"]
    images = pd.DataFrame(
        {
            "patient_id": patients,
            "study_id": studies,
            "image_id": named["stem"],
            # Some frontal rows have LL or RL beside them, and are left out with the laterals.
            "view": classify_views(table["frontal_lateral"] + " " + table["ap_pa"]),
            "split": _splits(patients, table["split"], request.params),
            "path": _paths(request.path, named["stem"], table["path_to_dcm"]),
        }
    )
    history = table["section_clinical_history"]
    copies = pd.DataFrame(
        {
            "study_id": studies,
            "findings": table["section_findings"],
            "impression": table["section_impression"],
            "indication": history.mask(history == "", table["section_history"]),
        }
    ).loc[named["stem"].sort_values().index]
    # Each image has its own copy of the report, in which the dates were replaced anew.
    copies = copies[(copies[["findings", "impression"]] != "").any(axis=1)]
    copies = copies.drop_duplicates(["study_id", "findings", "impression"])
    reports = copies.drop_duplicates("study_id").sort_values("study_id", ignore_index=True)
    notes = {
        "repeated_rows_dropped": len(listed) - len(table),
        "differing_copies_of_a_report_dropped": len(copies) - len(reports),
    }
    return Source(
        "chexpert_plus",
        "CheXpert Plus",
        in_given_order(images, order),
        request.path,
        Reports(reports),
        notes=notes,
        if_missing="Unpack all the zips of the folder PNG, so that it holds the folders train and valid",
    )


READER = Reader(
    expects=f"CheXpert Plus's folder, with {TABLE}",
    recognises=lambda path: (path / TABLE).is_file(),
    read=_read_chexpert_plus,
    own_files=r"df_chexpert_plus_240401\.csv",
)


def _splits(patients: pd.Series, written: pd.Series, params: DataParams) -> pd.Series:
    """Papers test on `valid`, but it has no priors. So it is tested on beside patients that are drawn from `train`."""
    official = given_splits(patients, written, TABLE)
    trained = official.index[official == "train"]
    return patients.map(hashed_splits(trained, trained, params)).fillna("test")


def _paths(folder: Path, stems: pd.Series, dicom_paths: pd.Series) -> pd.Series:
    """The table says .jpg, whatever the files are."""
    for place in IMAGE_FOLDERS:
        if first := next(folder.glob(f"{place}*/patient*/study*/view*"), None):
            paths = stems + first.suffix
            return place + (dicom_paths.mask(dicom_paths == "", paths) if first.suffix == ".dcm" else paths)
    return IMAGE_FOLDERS[0] + stems + ".png"
