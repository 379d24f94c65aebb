"""Settle the progression labels of each split."""

from mrid.console import say
from mrid.files import read_json, write_json, write_table
from mrid.images.store import IDS_NAME
from mrid.params.schema import Params
from mrid.project import paths
from mrid.sources.cohort.progression_labels import build_labels
from mrid.sources.snapshot import load_labels, load_studies
from stages._lexicon import own_lexicon
from stages._studies import read_studies


def main(params: Params) -> None:
    given, chest_imagenome = load_labels(paths.SOURCE)
    images, kind, _ = load_studies(paths.SOURCE)
    pairs, reports = read_studies()
    readable = read_json(paths.IMAGES / IDS_NAME)
    labels, summary = build_labels(given, chest_imagenome, images, readable, pairs, reports, own_lexicon())
    write_table(paths.LABELS, labels)
    write_json(paths.LABELS_SUMMARY, {"source": kind, **summary})
    for split, counts in summary["splits"].items():
        say(
            f"{split}: {counts['labels']:,} progression labels"
            + (f" from {counts['origin']}" if counts["labels"] else "")
        )
