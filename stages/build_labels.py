"""Settle the progression labels of each split."""

from mrid.console import say
from mrid.files import write_json, write_parquet
from mrid.params.schema import Params
from mrid.project import paths
from mrid.sources.cohort.leaks import with_final_splits
from mrid.sources.cohort.progression_labels import build_labels
from mrid.sources.stored import load_labels
from stages._cohort import read_listing
from stages._lexicon import own_lexicon
from stages._studies import read_studies


def main(params: Params) -> None:
    given, chest_imagenome = load_labels(paths.SOURCE)
    listing = read_listing()
    pairs, reports = read_studies()
    unpaired = listing.doubts(reports).index
    images = with_final_splits(listing.images, pairs)
    labels, summary = build_labels(
        given, chest_imagenome, images, listing.readable, pairs, reports, own_lexicon(), unpaired
    )
    write_parquet(paths.LABELS, labels)
    write_json(paths.LABELS_SUMMARY, {"source": listing.kind, **summary})
    for origin, reason in summary.get("left_out", {}).items():
        say(f"Left out the labels of the {origin}: {reason}.")
    for split, counts in summary["splits"].items():
        say(
            f"{split}: {counts['labels']:,} progression labels"
            + (f" from {counts['origin']}" if counts["labels"] else "")
        )
