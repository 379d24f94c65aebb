"""Each study's indication, for a model that reads it."""

import pandas as pd

from mrid.console import track
from mrid.sources.mimic.report_files import read_reports
from mrid.sources.source import Reports
from mrid.text.indication import find_indication, without_findings


def with_indications(reports: Reports, parsed: pd.DataFrame) -> pd.DataFrame:
    """`parsed`, the result of `parse_reports`, with `indication`; null where a report has none."""
    table = reports.table
    if reports.location is not None:
        found = map(find_indication, read_reports(reports.location, table["path"].tolist()))
    else:
        found = map(find_indication, table["report"]) if "report" in table else iter(table["indication"])
    kept = track(map(without_findings, found, parsed["text"].fillna("")), "Finding indications", len(table))
    return parsed.assign(indication=pd.array(list(kept), dtype="str"))
