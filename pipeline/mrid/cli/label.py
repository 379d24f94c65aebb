"""`mrid label`: the findings and changes in anybody's reports, with no project and no trained model."""

import json
from pathlib import Path
from typing import Annotated

import typer

LexiconOption = Annotated[Path | None, typer.Option(help="A folder with your own lexicon files, in place of ours.")]


def label(
    file: Annotated[Path, typer.Argument(help="A table with the columns study_id and report.")],
    lexicon: LexiconOption = None,
) -> None:
    """Label reports by rules: one JSON line per row, with its findings and how they have changed."""
    from mrid.evaluation import api

    for labels in api.label(file, lexicon=lexicon):
        print(json.dumps(labels))
