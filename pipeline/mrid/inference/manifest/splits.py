"""The split of each predicted study, so that training data is never scored along with the rest."""

from pathlib import Path

import pandas as pd

from mrid.bundle.bundle import Bundle
from mrid.sources.cohort.splits import splits_digest

# From a bundle in a project's `models/`, the project's list of images.
PROJECT_IMAGES = Path("../../data/source/studies/images.parquet")


def known_splits(images: pd.DataFrame, bundle: Bundle) -> pd.Series:
    """By patient: the split in the project that trained the model, or else the manifest's own, or else ""."""
    splits = images.groupby("patient_id")["listed_split"].first()
    if splits_digest(images) == bundle.record.splits_digest:  # It is the manifest that was trained on.
        return images.groupby("patient_id")["split"].first()
    if (listing := bundle.image_encoder_folder.parent / PROJECT_IMAGES).is_file():
        trained_on = pd.read_parquet(listing, columns=["patient_id", "image_id", "split"])
        # An id alone could be another hospital's patient, so a film's name must agree too.
        shared = _by_file_name(trained_on).merge(_by_file_name(images[["patient_id", "image_id"]]))
        splits.update(shared.groupby("patient_id")["split"].first())
    return splits


def _by_file_name(images: pd.DataFrame) -> pd.DataFrame:
    return images.assign(image_id=images["image_id"].str.replace(r"^.*/|\.[A-Za-z]+$", "", regex=True))
