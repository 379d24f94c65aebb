"""Settle the progression labels of each split."""

from mrid.console import say
from mrid.files import write_json, write_parquet
from mrid.params.schema import Params
from mrid.sources.cohort.build import read_cohort
from mrid.sources.cohort.progression_labels import build_labels
from mrid.sources.lexicon import own_lexicon
from mrid.sources.stored import load_labels
from mrid.workspace import Workspace


def main(params: Params, workspace: Workspace) -> None:
    given, chest_imagenome = load_labels(workspace.source)
    listing = read_cohort(workspace)
    pairs, reports = workspace.read_studies()
    unpaired, lexicon, workers = listing.doubts(reports).index, own_lexicon(workspace), params.runtime.workers
    labels, summary = build_labels(
        given, chest_imagenome, listing.images, listing.readable, pairs, reports, lexicon, unpaired, workers
    )
    write_parquet(workspace.labels, labels)
    write_json(workspace.labels_summary, {"source": listing.kind, **summary})
    for origin, reason in summary.get("left_out", {}).items():
        say(f"Left out the labels of the {origin}: {reason}.")
    for split, counts in summary["splits"].items():
        say(
            f"{split}: {counts['labels']:,} progression labels"
            + (f" from {counts['origin']}" if counts["labels"] else "")
        )
