"""The listed images, and what the stages that pair them agree to leave out."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from mrid.files import read_json, write_json, write_parquet
from mrid.images.store import HEADERS_NAME, IDS_NAME
from mrid.project import paths
from mrid.sources.cohort.accounts import describe_cohort
from mrid.sources.cohort.headers import check_share, find_contradicted
from mrid.sources.cohort.pairs import find_doubts
from mrid.sources.stored import is_from_labels, is_frontal_chest, load_studies
from mrid.tables.frames import among, empty_table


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

    def check_headers(self, max_unreadable: float) -> None:
        """List the images that their own DICOM headers contradict, and stop if there are too many."""
        write_parquet(paths.CONTRADICTED, self.contradicted)
        check_share(self.contradicted, len(self.readable) + len(self.contradicted), max_unreadable, paths.CONTRADICTED)

    def write_cohort(self, reports: pd.DataFrame, pairs: pd.DataFrame, doubts: pd.Series) -> dict[str, Any]:
        """Write the pairs, and the accounts of all that is not among them. Returns those accounts."""
        write_parquet(paths.PAIRS, pairs)
        accounts = describe_cohort(self.images, self.readable, reports, pairs, self.contradicted, doubts)
        about = {"source": self.kind, "from_labels": is_from_labels(paths.SOURCE)}
        write_json(paths.COHORT, {**about, **accounts, "notes": self.notes})
        return accounts


def read_listing() -> Listing:
    images, kind, notes = load_studies(paths.SOURCE)
    packed = read_json(paths.IMAGES / IDS_NAME)
    if kind in ("mimic", "phantom"):  # MIMIC's table was made from its headers.
        return Listing(images, kind, notes, packed, empty_table(["image_id", "reason"]))
    headers = pd.read_parquet(paths.IMAGES / HEADERS_NAME)
    contradicted = find_contradicted(images[among(images["image_id"], packed)], headers, is_frontal_chest(paths.SOURCE))
    images = images.join(headers.set_index("image_id").filter(["signs_of_a_copy"]), on="image_id")
    left_out = set(contradicted["image_id"])
    return Listing(images, kind, notes, [one for one in packed if one not in left_out], contradicted)
