"""Choose each study's frontal image and its prior, and account for everything left out."""

import pandas as pd

from mrid.console import say
from mrid.files import read_json, write_json, write_table
from mrid.images.store import IDS_NAME
from mrid.params.schema import Params
from mrid.project import paths
from mrid.sources.cohort.accounts import describe_cohort
from mrid.sources.cohort.pairs import build_pairs
from mrid.sources.cohort.splits import require_train_and_val
from mrid.sources.snapshot import load_studies


def main(params: Params) -> None:
    images, kind, notes = load_studies(paths.SOURCE)
    reports = pd.read_parquet(paths.REPORTS, columns=["study_id", "text"])
    readable = read_json(paths.IMAGES / IDS_NAME)
    pairs = build_pairs(images, readable, with_text=reports.dropna()["study_id"])
    require_train_and_val(pairs["split"], "a readable frontal image and a report with findings or an impression")
    write_table(paths.PAIRS, pairs)
    write_json(paths.COHORT, {"source": kind, **describe_cohort(images, readable, reports, pairs), "notes": notes})
    say(f"{len(pairs):,} studies, {pairs['prior_study_id'].count():,} with a prior. Exclusions: {paths.COHORT}")
