"""`mrid label`: the findings and changes in anybody's reports, with no project and no trained model."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from mrid.errors import MridError

LexiconOption = Annotated[Path | None, typer.Option(help="A folder with your own lexicon files, in place of ours.")]


def label(
    file: Annotated[Path, typer.Argument(help="A CSV or .xlsx file with the columns study_id and report.")],
    lexicon: LexiconOption = None,
) -> None:
    """Label reports by rules: one JSON line per row, with its findings and how they have changed."""
    from mrid.console import say, track
    from mrid.text.labeler import RuleLabeler

    studies = _read_studies(file)
    labeler = RuleLabeler(lexicon)
    # A progress bar takes over standard output, so the lines are printed after it.
    labelled = [(study_id, labeler.label(text)) for study_id, text in track(studies, "Labelling", len(studies))]
    for study_id, labels in labelled:
        print(json.dumps({"study_id": study_id, **asdict(labels)}))
    if empty := sum(not text for _, text in studies):
        say(f"{empty} of {len(studies)} reports are empty or have no findings or impression, and so have no labels.")


def _read_studies(file: Path) -> list[tuple[str, str]]:
    """Each row's id, with its findings and impression: an indication such as "? pneumonia" is not a finding."""
    from mrid.tables.reader import read_table
    from mrid.text.sections import free_sections

    table = read_table(file, required=["study_id", "report"])
    if table.empty:
        raise MridError(f"{file} has no reports. Give one row per report, under the headers study_id and report.")
    studies = []
    for row, study_id, report in zip(table.index, table["study_id"], table["report"], strict=True):
        if not study_id:
            raise MridError(f"{file}, row {row}: study_id is blank. Fill it in.")
        try:
            sections = free_sections(report)
        except MridError as error:
            raise MridError(f"{file}, row {row}: {error}") from None
        studies.append((study_id, "\n\n".join(filter(None, (sections.findings, sections.impression)))))
    return studies
