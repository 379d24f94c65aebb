"""Take the findings and the impression from each report."""

from mrid.console import say
from mrid.files import write_parquet
from mrid.params.schema import Params
from mrid.sources.reports import parse_reports
from mrid.sources.stored import load_reports
from mrid.workspace import Workspace


def main(params: Params, workspace: Workspace) -> None:
    reports = parse_reports(load_reports(workspace.source))
    write_parquet(workspace.reports, reports)
    say(f"{reports['text'].count():,} of {len(reports):,} reports have findings or an impression.")
