"""PadChest-GR: films with their reports' sentences, and radiologists' labels of what changed since a named prior.

Most priors have no row, and so no date. No date is used, so that a study whose prior is not named gets none.
"""

import zipfile
import zlib
from pathlib import Path

import pandas as pd

from mrid.errors import MridError
from mrid.files import HeldFile, Readable
from mrid.sources.cells import field_text, open_records
from mrid.sources.cohort.splits import given_splits
from mrid.sources.cohort.user_labels import DIRECTION_SPELLINGS
from mrid.sources.reader import Reader, Request
from mrid.sources.source import IMAGE_COLUMNS, LABEL_COLUMNS, Reports, Source
from mrid.tables.read import read_table

REPORTS, TABLE = "grounded_reports_20240819.json", "master_table.csv"
IMAGES, PRIORS = "PadChest_GR", "PadChest_GR_progression_prior_studies"
IDS = {
    "study_id": "StudyID",
    "image_id": "ImageID",
    "prior_study_id": "PreviousStudyID",
    "prior_image_id": "PreviousImageID",
}
FINDINGS = {
    **dict.fromkeys(
        ("pleural effusion", "loculated pleural effusion", "loculated fissural effusion"), "pleural_effusion"
    ),
    **dict.fromkeys(("pneumothorax", "hydropneumothorax"), "pneumothorax"),
    "consolidation": "consolidation",
    "pneumonia": "pneumonia",
    "pulmonary edema": "edema",
}


def _read_padchest_gr(request: Request) -> Source:
    folder = _find_folder(request.path) or request.path
    listed, changes = _read_reports(folder / REPORTS)
    table = read_table(_master_table(folder), ["image_id", "patient_id", "split"])
    table = table[["image_id", "patient_id", "split"]].drop_duplicates()
    faults = {
        "PatientID or split in {} is blank. Fetch the table again.": (table == "").any(axis=1),
        "one image has two patients or splits in {}. Fetch the table again.": table["image_id"].duplicated(keep=False),
    }
    request.problems.add_rows(TABLE, faults)
    request.problems.raise_any()
    table["split"] = table["patient_id"].map(given_splits(table["patient_id"], table["split"], TABLE))
    studies = listed.merge(table, on="image_id")
    if studies.empty or studies["study_id"].duplicated().any() or studies["image_id"].duplicated().any():
        raise MridError(f"{folder / REPORTS} repeats a study, or has none that is in {TABLE}. Fetch both again.")

    images = _with_priors(studies).assign(view="frontal", time=float("nan"))
    files = {file.stem: file for pattern in ("*.png", "*/*.png", "*/*/*.png") for file in sorted(folder.glob(pattern))}
    expected = (
        images["study_id"].isin(studies["study_id"]).map({True: IMAGES, False: PRIORS}) + "/" + images["image_id"]
    )
    images["path"] = [files.get(Path(path).stem, folder / path).relative_to(folder).as_posix() for path in expected]

    labels = changes.assign(
        finding=changes["label"].str.lower().map(FINDINGS),
        direction=changes["progression"].str.lower().map(DIRECTION_SPELLINGS),
    ).merge(images[["study_id", "patient_id", "split", "listed_prior"]], on="study_id")
    names_a_prior = (studies["prior_study_id"] != "") | (studies["prior_image_id"] != "")
    paired = images[images["listed_prior"] != ""]
    shown = paired["listed_prior"].map(images.set_index("study_id")["image_id"])
    notes = {
        "reports_not_in_the_master_table": len(listed) - len(studies),
        "images_without_a_report": len(table) - len(studies),
        "named_priors_dropped": int(names_a_prior.sum()) - len(paired),
        "priors_with_another_image_than_the_one_named": int((shown != paired["prior_image_id"]).sum()),
        "views_assumed_frontal": len(images),
        "progression_labels_of_other_findings": int(labels["finding"].isna().sum()),
        "progression_labels_of_unknown_direction": int((labels["finding"].notna() & labels["direction"].isna()).sum()),
    }
    labels = labels.dropna(subset=["finding", "direction"])
    labels = labels.assign(
        prior_study_id=labels["listed_prior"].mask(labels["listed_prior"] == ""), origin="padchest_gr"
    )
    reports = studies[["study_id", "findings"]].assign(impression="", indication="")
    return Source(
        "padchest_gr",
        "PadChest-GR",
        images[[*IMAGE_COLUMNS, "listed_prior"]],
        folder,
        Reports(reports.sort_values("study_id", ignore_index=True)),
        labels.reindex(columns=LABEL_COLUMNS).astype("str"),
        notes=notes,
        if_missing=f"Unpack {IMAGES}.zip.001 and {PRIORS}.zip.001 there, with 7z",
    )


def _find_folder(path: Path) -> Path | None:
    """The download's own folder has a name that ends in a space, so its parent will do."""
    return next((folder for folder in (path, *sorted(path.glob("BIMCV*"))) if (folder / REPORTS).is_file()), None)


READER = Reader(
    expects=f"PadChest-GR's folder, with {REPORTS}",
    recognises=lambda path: _find_folder(path) is not None,
    read=_read_padchest_gr,
    own_files=r"grounded_reports_20240819\.json",
)


def _read_reports(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each study, and one for each label of a sentence that has a progression."""
    studies, changes = [], []
    with open_records(path) as records:
        for record in records:
            ids = [field_text(record[field]) for field in IDS.values()]
            sentences = filter(None, (field_text(finding["sentence_en"]) for finding in record["findings"]))
            studies.append((*ids, "\n\n".join(sentences)))
            changes += [
                (ids[0], field_text(label), progression)
                for finding in record["findings"]
                if (progression := field_text(finding.get("progression")))
                for label in finding.get("labels") or [""]
            ]
    return (
        pd.DataFrame(studies, columns=[*IDS, "findings"], dtype="str"),
        pd.DataFrame(changes, columns=["study_id", "label", "progression"], dtype="str"),
    )


def _master_table(folder: Path) -> Readable:
    """It is published in a zip, which need not be unpacked."""
    archive = next(folder.glob("master_table*.zip"), None)
    if (folder / TABLE).is_file() or not archive:
        return folder / TABLE
    try:
        with zipfile.ZipFile(archive) as members:
            return HeldFile(TABLE, members.read(TABLE))
    except (zipfile.BadZipFile, KeyError, zlib.error):
        raise MridError(f"{TABLE} cannot be read from {archive}. Unpack it, or fetch it again.") from None


def _with_priors(studies: pd.DataFrame) -> pd.DataFrame:
    """`studies` with their `listed_prior`, and below them each prior that has no row, under its patient."""
    named = studies[(studies["prior_study_id"] != "") & (studies["prior_study_id"] != studies["study_id"])]
    priors = named[["patient_id", "split"]].assign(study_id=named["prior_study_id"], image_id=named["prior_image_id"])
    images = pd.concat([studies, priors[priors["image_id"] != ""]], ignore_index=True)
    images = images.drop_duplicates("study_id").drop_duplicates("image_id")
    is_own = named["prior_study_id"].map(images.set_index("study_id")["patient_id"]) == named["patient_id"]
    prior_of = named[is_own].set_index("study_id")["prior_study_id"]
    return images.assign(listed_prior=prior_of.reindex(images["study_id"], fill_value="").array)
