"""The one builder of cohorts: each study's film and prior, for training, for scoring and for prediction."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import pandas as pd

from mrid.console import say
from mrid.errors import MridError
from mrid.files import read_json, write_json, write_parquet
from mrid.images.store import HEADERS_NAME, IDS_NAME, ImageStore
from mrid.params.schema import Params
from mrid.sources.cohort.accounts import describe_cohort
from mrid.sources.cohort.headers import check_share, find_contradicted
from mrid.sources.cohort.leaks import SAME_PIXELS, find_leaks, join_splits
from mrid.sources.cohort.pairs import build_pairs, find_doubts
from mrid.sources.cohort.splits import require_scored_split, require_train_and_val
from mrid.sources.stored import is_from_labels, is_frontal_chest, load_studies
from mrid.tables.frames import among, empty_table
from mrid.workspace import Workspace

NEEDED = "a readable frontal image and a report with findings or an impression"
# Their tables were made from the films' own headers, and no id in them was typed by hand.
CONSISTENT_KINDS = ("mimic", "phantom")


class Policy(NamedTuple):
    """All that differs between the uses of a cohort."""

    # The splits are checked: a model needs two of them, and no patient may be in both.
    trains: bool = False
    # False for a model that never trained on one.
    with_priors: bool = True


@dataclass(frozen=True)
class Listing:
    """The listed images, and those of them that can be used."""

    images: pd.DataFrame
    readable: Collection[str]
    kind: str = "manifest"
    notes: dict[str, int] = field(default_factory=dict)
    contradicted: pd.DataFrame = field(default_factory=lambda: empty_table(["image_id", "reason"]))

    @classmethod
    def read(cls, workspace: Workspace) -> Self:
        """A film is readable if it was packed, and its own DICOM header does not contradict the table."""
        images, kind, notes = load_studies(workspace.source)
        packed = read_json(workspace.images / IDS_NAME)
        if kind in CONSISTENT_KINDS:
            return cls(images, packed, kind, notes)
        headers, films = pd.read_parquet(workspace.images / HEADERS_NAME), images[among(images["image_id"], packed)]
        contradicted = find_contradicted(films, headers, is_frontal_chest(workspace.source))
        images = images.join(headers.set_index("image_id").filter(["signs_of_a_copy"]), on="image_id")
        left_out = set(contradicted["image_id"])
        return cls(images, [one for one in packed if one not in left_out], kind, notes, contradicted)

    @property
    def films(self) -> pd.DataFrame:
        return self.images[among(self.images["image_id"], self.readable)]

    def doubts(self, reports: pd.DataFrame | None) -> pd.Series:
        """Why a study's report may compare with another film than its prior. The phantom's never does."""
        if reports is None or self.kind == "phantom":
            return pd.Series(index=pd.Index([], dtype="str"), dtype="str")
        return find_doubts(self.images, self.readable, reports)

    def pair(self, reports: pd.DataFrame | None, with_priors: bool = True) -> tuple[pd.DataFrame, pd.Series]:
        """The pairs, and the doubts that kept some studies single.

        Without `reports`, as for prediction, every study is taken, and no report can be at odds with its prior.
        """
        doubts, studies = self.doubts(reports), self.images["study_id"]
        with_text = studies if reports is None else reports.dropna()["study_id"]
        return build_pairs(self.images, self.readable, with_text, doubts.index if with_priors else studies), doubts


def build_cohort(params: Params, workspace: Workspace, policy: Policy) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Write the workspace's pairs, and the accounts of all that is not among them. Returns both."""
    listing, reports = Listing.read(workspace), workspace.read_texts()
    contradicted = listing.contradicted
    write_parquet(workspace.contradicted, contradicted)
    packed = len(listing.readable) + len(contradicted)
    check_share(contradicted, packed, params.data.max_unreadable, workspace.contradicted)
    if count := len(contradicted):
        say(f"Left out {count:,} images whose DICOM headers contradict the manifest: {workspace.contradicted}")
    if policy.trains and listing.kind not in CONSISTENT_KINDS:
        listing = _without_leaks(listing, workspace)

    pairs, doubts = listing.pair(reports, policy.with_priors)
    if policy.trains:
        require_train_and_val(pairs["split"], NEEDED)
        require_scored_split(set(pairs["split"]), params.evaluate.split, NEEDED)
    elif pairs.empty:
        raise MridError("No study to be scored has both a readable frontal image and a report with findings.")
    accounts = describe_cohort(listing.images, listing.readable, reports, pairs, contradicted, doubts)
    write_parquet(workspace.pairs, pairs)
    about = {"source": listing.kind, "from_labels": is_from_labels(workspace.source)}
    write_json(workspace.cohort, {**about, **accounts, "notes": listing.notes})
    if withheld := sum(accounts["priors_withheld"].values()):
        say(f"{withheld:,} studies get no prior, as their reports may compare with another film.")
    return pairs, accounts


def read_cohort(workspace: Workspace) -> Listing:
    """The listing once the cohort is built, with each patient in the split that the pairs have."""
    listing, pairs = Listing.read(workspace), pd.read_parquet(workspace.pairs, columns=["patient_id", "split"])
    moved = listing.images["patient_id"].map(pairs.groupby("patient_id")["split"].first())
    return replace(listing, images=listing.images.assign(split=moved.where(moved.notna(), listing.images["split"])))


def _without_leaks(listing: Listing, workspace: Workspace) -> Listing:
    """Patients who share a film are put in one split, unless the user gave the splits or the headers show one id."""
    images = listing.images
    leaks = find_leaks(listing.films, pd.read_parquet(workspace.images / HEADERS_NAME), ImageStore(workspace.images))
    if leaks.empty:
        return listing
    if "listed_split" in images or (leaks["reason"] != SAME_PIXELS).any():
        write_parquet(workspace.contradicted, leaks)
        copies = int((leaks["reason"] == SAME_PIXELS).sum())
        raise MridError(
            f"A patient seems to be in two splits under two ids, which would leak into the scores: {copies:,} images "
            "have the same pixels as one in another split, or nearly, "
            f"and {len(leaks) - copies:,} the same DICOM PatientID. "
            f"They are listed in {workspace.contradicted}. Give each group one patient_id, or remove the wrong rows."
        )
    splits = join_splits(images, leaks)
    moved = images.loc[splits != images["split"], "patient_id"].nunique()
    say(f"{moved:,} patients share a film with a patient in the val or test split, and were moved there.")
    notes = listing.notes | {"patients_moved_to_the_split_of_a_shared_film": moved}
    return replace(listing, images=images.assign(split=splits), notes=notes)
