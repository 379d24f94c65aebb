"""Films whose DICOM headers contradict the table that lists them."""

from collections import defaultdict
from pathlib import Path

import pandas as pd

from mrid.errors import MridError
from mrid.images.header import PATIENT_TAGS, Person, are_several
from mrid.tables.frames import among, differs_within

NOT_FRONTAL_CHEST = "header_not_a_frontal_chest"
ANOTHER_PATIENT = "header_names_another_patient"


def find_contradicted(films: pd.DataFrame, headers: pd.DataFrame, frontal_chest: bool) -> pd.DataFrame:
    """The `image_id` and `reason` of each film to leave out, with its `patient_id` and its header's `misfit`.

    Where one id covers several patients, the films of the one that has most are kept. If none has most, none is.
    Nor is any where the PatientID itself covers several people.
    """
    films = films[["patient_id", "image_id"]].merge(headers, on="image_id", how="left")
    patient = films["patient_id"]
    sizes = films.groupby(["patient_id", "header_patient"])["image_id"].transform("size")
    is_largest = sizes == sizes.groupby(patient).transform("max")
    is_main = is_largest & ~differs_within(films["header_patient"].where(is_largest), patient)
    is_stray = differs_within(films["header_patient"], patient) & ~is_main
    is_stray |= among(patient, _of_several_people(films[~is_stray]))
    is_misfit = films["misfit"].notna() & frontal_chest
    films["reason"] = is_misfit.map({True: NOT_FRONTAL_CHEST, False: ANOTHER_PATIENT}).astype("str")
    return films.loc[is_stray | is_misfit, ["patient_id", "image_id", "reason", "misfit"]]


def _of_several_people(films: pd.DataFrame) -> list[str]:
    known = films.reindex(columns=["patient_id", *Person._fields]).drop_duplicates()
    people = defaultdict(list)
    for patient, *fields in known.astype(object).where(known.notna(), None).itertuples(index=False):
        people[patient].append(Person(*fields))
    return [patient for patient, found in people.items() if are_several(found)]


def check_share(contradicted: pd.DataFrame, packed: int, share: float, listing: Path) -> None:
    """One is a slip. Many mean that the table was put together wrongly."""
    if len(contradicted) <= share * packed:
        return
    causes = contradicted["misfit"].where(contradicted["reason"] == NOT_FRONTAL_CHEST)
    counts = causes.fillna(f"its patient_id covers several people, by the tags {PATIENT_TAGS}").value_counts()
    raise MridError(
        f"The DICOM headers of {len(contradicted):,} of {packed:,} images contradict the manifest, which is more than "
        f"the share `data.max_unreadable` ({share:g}):"
        + "".join(f"\n  {count:,}: {cause}" for cause, count in counts.items())
        + f"\nThey are listed in {listing}. Correct their rows, or raise `data.max_unreadable` to go on without them."
    )
