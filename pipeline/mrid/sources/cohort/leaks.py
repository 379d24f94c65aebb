"""One patient under two ids in two splits, as only their decoded films and headers show."""

import hashlib

import pandas as pd

from mrid.images.store import ImageStore
from mrid.sources.frames import differs_within

SAME_PIXELS, SAME_PATIENT = "same_pixels_in_two_splits", "same_header_patient_in_two_splits"
# A PatientID that more patients share than this is what an anonymiser wrote for all.
MOST_IDS_OF_ONE_PATIENT = 3


def find_leaks(films: pd.DataFrame, headers: pd.DataFrame, store: ImageStore) -> pd.DataFrame:
    """The `patient_id`, `image_id` and `reason` of each such film. Those that go together share a `group`."""
    films = films[["patient_id", "image_id", "split"]].merge(headers[["image_id", "header_patient"]], how="left")
    pixels = [hashlib.blake2b(store.read([name]).tobytes(), digest_size=8).hexdigest() for name in films["image_id"]]
    sharing = films.groupby("header_patient")["patient_id"].transform("nunique")
    is_personal = (sharing <= MOST_IDS_OF_ONE_PATIENT) & (sharing < films["patient_id"].nunique())
    groups = {SAME_PIXELS: pixels, SAME_PATIENT: films["header_patient"].where(is_personal)}
    found = pd.concat(films.assign(reason=reason, group=group) for reason, group in groups.items()).dropna(
        subset="group"
    )
    found = found[differs_within(found["split"], found["group"])]
    return found.sort_values("group")[["patient_id", "image_id", "split", "reason", "group"]]
