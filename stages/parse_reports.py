"""Take the findings and the impression from each report."""

from mrid.console import say
from mrid.files import write_parquet
from mrid.params.schema import Params
from mrid.project import paths
from mrid.sources.reports import parse_reports
from mrid.sources.stored import load_reports


def main(params: Params) -> None:
    reports = parse_reports(load_reports(paths.SOURCE))
    write_parquet(paths.REPORTS, reports)
    say(f"{reports['text'].count():,} of {len(reports):,} reports have findings or an impression.")
