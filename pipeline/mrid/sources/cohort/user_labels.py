"""`data.progression_labels`: the user's own labels, one row for each study and finding."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from mrid.errors import MridError
from mrid.sources.cells import user_columns
from mrid.sources.cohort.pairs import MAX_GAP_DAYS
from mrid.sources.source import LABEL_COLUMNS, Problems
from mrid.tables.read import read_table
from mrid.text.vocabulary import DIRECTIONS, PACKAGED, PROGRESSION_FINDINGS

FINDING_SPELLINGS = {
    **dict.fromkeys(("oedema", "pulmonary_edema", "pulmonary_oedema"), "edema"),
    "effusion": "pleural_effusion",
}
ADD_A_FINDING = (
    f"To train on another, copy {PACKAGED / 'observations.toml'} into a folder, add the finding to `progression` "
    "in the copy, and set data.lexicon to that folder. A trained model is scored only on its own findings."
)
DIRECTION_SPELLINGS = {
    **dict.fromkeys(("improving", "improved", "better", "resolved"), "improving"),
    **dict.fromkeys(("stable", "unchanged", "no_change"), "stable"),
    **dict.fromkeys(("worsening", "worsened", "worse", "new"), "worsening"),
}


def read_user_labels(path: Path, images: pd.DataFrame, findings: Sequence[str] = PROGRESSION_FINDINGS) -> pd.DataFrame:
    """The labels, checked against the source's `images`.

    Image ids, and a prior that the user left out, stay null until it is known which images can be read.
    """
    table = read_table(path, ["study_id", "finding", "direction"], ["prior_study_id"])
    if table.empty:
        raise MridError(f"{path.name} has a header but no rows. Add labels, or unset data.progression_labels.")
    table = user_columns(table, ["study_id", "prior_study_id", "finding", "direction"])
    studies = images.drop_duplicates("study_id").set_index("study_id")
    current = studies.reindex(table["study_id"]).set_axis(table.index)
    prior = studies.reindex(table["prior_study_id"]).set_axis(table.index)
    spellings = {word: name for word, name in FINDING_SPELLINGS.items() if name in findings}
    labels = table.assign(
        patient_id=current["patient_id"],
        finding=_words(table["finding"]).map(spellings | {name: name for name in findings}),
        direction=_words(table["direction"]).map(DIRECTION_SPELLINGS),
        origin="manifest",
        split=current["split"],
    )
    known, prior_known = current["patient_id"].notna(), prior["patient_id"].notna()
    same_patient = current["patient_id"] == prior["patient_id"]
    directions = labels.groupby(["study_id", "prior_study_id", "finding"], dropna=False)["direction"]
    faults = {
        "study_id in {} is not a study of the data. Correct it, or remove the row.": ~known,
        "prior_study_id in {} is not a study of the data. Correct it, or leave it blank.": (
            (table["prior_study_id"] != "") & ~prior_known
        ),
        "the prior in {} is another patient's study. Correct it.": known & prior_known & ~same_patient,
        "the prior in {} is not the earlier study. Check that the two ids are not swapped.": (
            same_patient & ((prior["time"] > current["time"]) | (table["study_id"] == table["prior_study_id"]))
        ),
        "the prior in {} is over ten years older than the study. Correct its date, or remove the row.": (
            same_patient & (current["time"] - prior["time"] > MAX_GAP_DAYS)
        ),
        f"finding in {{}} must be one of {', '.join(findings)}. {ADD_A_FINDING}": labels["finding"].isna(),
        f"direction in {{}} must be one of {', '.join(DIRECTIONS)}.": labels["direction"].isna(),
        "one finding of one pair has different directions in {}. Keep one.": (
            (directions.transform("nunique") > 1) & labels["finding"].notna()
        ),
    }
    problems = Problems()
    problems.add_rows(path.name, faults)
    problems.raise_any()
    labels["prior_study_id"] = labels["prior_study_id"].where(prior_known)
    return labels.reindex(columns=LABEL_COLUMNS).astype("str")


def _words(cells: pd.Series) -> pd.Series:
    return cells.str.lower().str.replace(r"[\s-]+", "_", regex=True)
