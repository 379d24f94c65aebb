"""Parsing a dataset's reports into the text that the model learns."""

import pandas as pd

from mrid.console import track
from mrid.errors import MridError
from mrid.sources.mimic.report_files import read_reports
from mrid.sources.source import Reports
from mrid.text.sections import find_indication, free_sections, given_sections, mimic_sections, without_findings


def parse_reports(reports: Reports) -> pd.DataFrame:
    """`study_id`, `findings`, `impression` and `text` for every report; null where it has none."""
    table = reports.table
    if reports.location is not None:
        parsed = map(mimic_sections, read_reports(reports.location, table["path"].tolist()))
    elif "report" in table:
        parsed = map(free_sections, table["report"])
    else:
        parsed = map(given_sections, table["findings"], table["impression"])
    rows = []
    try:
        for one in track(parsed, "Parsing reports", len(table)):
            rows.append((one.findings, one.impression, one.text))
    except MridError as error:
        raise MridError(f"Study {table['study_id'].iloc[len(rows)]}: {error}") from None
    sections = pd.DataFrame(rows, columns=["findings", "impression", "text"], dtype="str")
    sections.insert(0, "study_id", table["study_id"].array)
    return sections


def with_indications(reports: Reports, parsed: pd.DataFrame) -> pd.DataFrame:
    """`parsed`, the result of `parse_reports`, with `indication`; null where a report has none."""
    table = reports.table
    if reports.location is not None:
        found = map(find_indication, read_reports(reports.location, table["path"].tolist()))
    else:
        found = map(find_indication, table["report"]) if "report" in table else iter(table["indication"])
    kept = track(map(without_findings, found, parsed["text"].fillna("")), "Finding indications", len(table))
    return parsed.assign(indication=pd.array(list(kept), dtype="str"))
