"""Choose each study's frontal image and its prior, and account for everything left out."""

from dataclasses import replace

import pandas as pd

from mrid.console import say
from mrid.errors import MridError
from mrid.files import write_parquet
from mrid.images.store import HEADERS_NAME, ImageStore
from mrid.params.schema import Params
from mrid.project import paths
from mrid.sources.cohort.leaks import SAME_PIXELS, find_leaks, join_splits
from mrid.sources.cohort.pairs import build_pairs
from mrid.sources.cohort.splits import require_scored_split, require_train_and_val
from mrid.tables.frames import among
from stages._cohort import Listing, read_listing

NEEDED = "a readable frontal image and a report with findings or an impression"


def main(params: Params) -> None:
    listing, reports = read_listing(), pd.read_parquet(paths.REPORTS, columns=["study_id", "text"])
    listing.check_headers(params.data.max_unreadable)

    if listing.kind not in ("mimic", "phantom"):  # Their ids are not typed by hand.
        listing = _without_leaks(listing)
    images, readable, contradicted = listing.images, listing.readable, listing.contradicted

    doubts = listing.doubts(reports)
    pairs = build_pairs(images, readable, with_text=reports.dropna()["study_id"], unpaired=doubts.index)
    require_train_and_val(pairs["split"], NEEDED)
    require_scored_split(set(pairs["split"]), params.evaluate.split, NEEDED)
    accounts = listing.write_cohort(reports, pairs, doubts)
    if len(contradicted):
        say(f"Left out {len(contradicted):,} images whose DICOM headers contradict the manifest: {paths.CONTRADICTED}")
    if withheld := sum(accounts["priors_withheld"].values()):
        say(f"{withheld:,} studies get no prior, as their reports may compare with another film.")
    say(f"{len(pairs):,} studies, {pairs['prior_study_id'].count():,} with a prior. Exclusions: {paths.COHORT}")


def _without_leaks(listing: Listing) -> Listing:
    """Patients who share a film are put in one split, unless the user gave the splits or the headers show one id."""
    images = listing.images
    films = images[among(images["image_id"], listing.readable)]
    leaks = find_leaks(films, pd.read_parquet(paths.IMAGES / HEADERS_NAME), ImageStore(paths.IMAGES))
    if leaks.empty:
        return listing
    if "listed_split" in images or (leaks["reason"] != SAME_PIXELS).any():
        write_parquet(paths.CONTRADICTED, leaks)
        copies = int((leaks["reason"] == SAME_PIXELS).sum())
        raise MridError(
            f"A patient seems to be in two splits under two ids, which would leak into the scores: {copies:,} images "
            "have the same pixels as one in another split, or nearly, "
            f"and {len(leaks) - copies:,} the same DICOM PatientID. "
            f"They are listed in {paths.CONTRADICTED}. Give each group one patient_id, or remove the wrong rows."
        )
    splits = join_splits(images, leaks)
    moved = images.loc[splits != images["split"], "patient_id"].nunique()
    say(f"{moved:,} patients share a film with a patient in the val or test split, and were moved there.")
    notes = listing.notes | {"patients_moved_to_the_split_of_a_shared_film": moved}
    return replace(listing, images=images.assign(split=splits), notes=notes)
