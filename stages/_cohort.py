"""The listed images, and what the stages that pair them agree to leave out."""

from dataclasses import dataclass

import pandas as pd

from mrid.files import read_json
from mrid.images.store import HEADERS_NAME, IDS_NAME
from mrid.project import paths
from mrid.sources.cohort.doubts import find_doubts
from mrid.sources.cohort.headers import find_contradicted
from mrid.sources.frames import among, empty_table
from mrid.sources.snapshot import is_frontal_chest, load_studies


@dataclass(frozen=True)
class Listing:
    images: pd.DataFrame
    kind: str
    notes: dict[str, int]
    readable: list[str]  # Packed, and not contradicted
    contradicted: pd.DataFrame

    def doubts(self, reports: pd.DataFrame) -> pd.Series:
        if self.kind == "phantom":  # Its reports are written against the last frontal film, whatever came after it.
            return pd.Series(index=pd.Index([], dtype="str"), dtype="str")
        return find_doubts(self.images, self.readable, reports)


def read_listing() -> Listing:
    images, kind, notes = load_studies(paths.SOURCE)
    packed = read_json(paths.IMAGES / IDS_NAME)
    if kind in ("mimic", "phantom"):  # MIMIC's table was made from its headers.
        return Listing(images, kind, notes, packed, empty_table(["image_id", "reason"]))
    headers = pd.read_parquet(paths.IMAGES / HEADERS_NAME)
    contradicted = find_contradicted(images[among(images["image_id"], packed)], headers, is_frontal_chest(paths.SOURCE))
    left_out = set(contradicted["image_id"])
    return Listing(images, kind, notes, [one for one in packed if one not in left_out], contradicted)
