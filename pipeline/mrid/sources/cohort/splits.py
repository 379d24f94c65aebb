"""Which patients are trained, validated and tested on."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Iterable

import pandas as pd

from mrid.errors import MridError
from mrid.params.schema import DataParams
from mrid.sources.source import rows

SPELLINGS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev", "development", "tune", "tuning"), "val"),
    **dict.fromkeys(("test", "testing", "holdout", "heldout"), "test"),
}


def split_named(cell: str) -> str | None:
    """`train` for "Training set", and so on."""
    return SPELLINGS.get(re.sub(r"[\W_]|(?:data)?set$|data$|split$|cohort$", "", cell.strip().lower()))


def given_splits(patients: pd.Series, splits: pd.Series, file_name: str) -> pd.Series:
    """Each patient's split, from a table's own column. Patients whose cells are all blank are left out."""
    written = splits.fillna("").str.strip().str.lower()
    table = pd.DataFrame(
        {"patient": patients, "split": written.map({one: split_named(one) for one in written.unique()})}
    )[written != ""]
    if len(unknown := table.index[table["split"].isna()]):
        raise MridError(f"{file_name}: the split in {rows(unknown)} is not train, val or test. Use one of those.")
    table = table.drop_duplicates()
    if len(shared := table[table["patient"].duplicated(keep=False)].index):
        raise MridError(
            f"{file_name}: some patients are in two splits ({rows(shared)}), which would leak them into the scores. "
            "Give each patient one split."
        )
    return table.set_index("patient")["split"]


def hashed_splits(patients: Iterable[str], usable: Iterable[str], params: DataParams) -> pd.Series:
    """Each patient's split, by a hash of the id: row order does not matter, and new patients move nobody.

    In a collection so small that the hash leaves val or test with no `usable` patient, train gives one up.
    """
    draws = {patient: _draw(patient, params.split_seed) for patient in set(patients)}
    splits = {
        patient: "test"
        if draw < params.test_share
        else "val"
        if draw < params.test_share + params.val_share
        else "train"
        for patient, draw in draws.items()
    }
    candidates = sorted(set(usable), key=draws.__getitem__)
    for split, share in (("val", params.val_share), ("test", params.test_share)):
        sizes = Counter(splits[patient] for patient in candidates)
        if share > 0 and not sizes[split] and sizes["train"] > 1:
            splits[next(patient for patient in candidates if splits[patient] == "train")] = split
    return pd.Series(splits, dtype="str")


def splits_digest(images: pd.DataFrame) -> str:
    """One hash of all the patients with their splits, by which a cohort is known again and no patient is."""
    patients = sorted(set(zip(images["patient_id"], images["split"], strict=True)))
    return hashlib.sha256(repr(patients).encode()).hexdigest()[:16]


def _draw(patient: str, seed: int) -> float:
    return int.from_bytes(hashlib.sha256(f"{seed}:{patient}".encode()).digest()[:6]) / 2**48


def require_train_and_val(splits: pd.Series, needing: str) -> None:
    """`splits` has one entry for each study that is fit to use; `needing` says what made it so."""
    if empty := [split for split in ("train", "val") if not (splits == split).any()]:
        raise MridError(
            f"No study in the {' or the '.join(empty)} split has {needing}, and training needs both train and val. "
            "With part of MIMIC, whose split is fixed, download another folder such as p11. Otherwise add patients, "
            "or give some to that split: in the table's split column, or with data.val_share or data.split_seed."
        )


def require_scored_split(splits: Collection[str], scored: str, needing: str) -> None:
    """Evaluation would find this out only after all the training."""
    if scored not in splits:
        raise MridError(
            f"evaluate.split is {scored}, but no study in that split has {needing}. Set evaluate.split to val, or give "
            f"the split some patients: in the table's split column, with data.{scored}_share, or by downloading more."
        )
