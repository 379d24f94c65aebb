"""The commands for anybody's reports, with no project and no trained model: `label` and `score`."""

import json
import os
import re
from pathlib import Path
from typing import Annotated

import typer

from mrid.errors import MridError

_LexiconOption = Annotated[Path | None, typer.Option(help="A folder with your own lexicon files, in place of ours.")]
_COLUMNS = "Columns study_id and report; with patient_id, intervals resample patients."
_SUFFIX = r"\.[A-Za-z]\w{1,6}"
_FILE_NAME = re.compile(rf"\S+{_SUFFIX}")


def label(
    # A list, or the parser's own error would quote the words of a report that lacks its quotation marks.
    reports: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE_OR_TEXT",
            help="A table with the columns study_id and report; or one report, as a .txt file or in quotation marks.",
        ),
    ],
    lexicon: _LexiconOption = None,
) -> None:
    """Label reports by rules: one JSON line for each, with its findings and how they have changed."""
    from mrid.evaluation import api

    if len(reports) > 1:
        raise MridError("Give one file, or one report with quotation marks around it.")
    if os.path.lexists(given := reports[0]) or _FILE_NAME.fullmatch(given):
        labelled = api.label(Path(given), lexicon=lexicon)
    elif _is_report(given, lexicon):
        labelled = api.label([given], lexicon=lexicon)
    else:  # Not quoted, since it may be a report after all.
        raise MridError("No file has that name. Check the path or, if it is a report, end it with a full stop.")
    for labels in labelled:
        print(json.dumps(labels))


def _is_report(text: str, lexicon: Path | None) -> bool:
    """Rather than a mistyped path, which may have spaces too. Without a full stop, it must speak of a finding."""
    from mrid.text.labeler import RuleLabeler
    from mrid.text.vocabulary import NO_FINDING

    if "\n" in text or re.search(r"\w[)\"']?[.!?]\s*$", text):
        return True
    if len(text.split()) < 3 or re.search(rf"[/\\]|{_SUFFIX}\s*$", text):
        return False
    labels = RuleLabeler(lexicon).label(text)
    return bool(labels.changes or labels.findings.keys() - {NO_FINDING})


def score(
    references: Annotated[Path, typer.Argument(help=f"The true reports. {_COLUMNS}")],
    predictions: Annotated[
        list[Path],
        typer.Argument(help="Each system's, as report or prediction, with the same ids. The first is the baseline."),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print every metric and the protocol as JSON.")] = False,
    chexbert: Annotated[
        str | None, typer.Option(help="Path or hub id of chexbert.pth. Without it, rules label the findings.")
    ] = None,
    chexbert_base: Annotated[
        str | None, typer.Option(help="A local copy of bert-base-uncased, for CheXbert without a network.")
    ] = None,
    meteor: Annotated[bool, typer.Option(help="METEOR needs Java, and takes some seconds to load.")] = True,
    resamples: Annotated[int, typer.Option(min=1, help="Bootstrap resamples.")] = 1000,
    seed: Annotated[int, typer.Option(min=0, help="Seed of the bootstrap.")] = 0,
    lexicon: _LexiconOption = None,
    whole_cells: Annotated[
        bool, typer.Option("--whole-cells", help="Score all of each report, and not only its findings and impression.")
    ] = False,
    task: Annotated[
        str | None, typer.Option(help="For the pipeline's predictions.parquet: lrrg (the default) or rrg.")
    ] = None,
    split: Annotated[str | None, typer.Option(help="The one to score, if a split column holds several.")] = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Also score each group of this column of the references.")
    ] = None,
    per_study: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each study's scores and reports as CSV, hidden from git.")
    ] = None,
    latex: Annotated[Path | None, typer.Option(metavar="FILE", help="Write LaTeX tables, with intervals.")] = None,
    radeval: Annotated[
        list[str] | None,
        typer.Option(metavar="METRICS", help="Any of radgraph,radcliq,green,bertscore. They need the radeval extra."),
    ] = None,
) -> None:
    """Score generated reports of one or more systems: wording, findings and stated changes, with 95% intervals."""
    # A cluster may limit address space. Arrow's own allocator reserves 1 GB of it, and OpenBLAS 40 MB for each core.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from mrid.evaluation import api

    scored = api.score_systems(
        references,
        predictions[0],
        predictions[1:],
        chexbert=chexbert,
        chexbert_base=chexbert_base,
        meteor=meteor,
        resamples=resamples,
        seed=seed,
        lexicon=lexicon,
        whole_cells=whole_cells,
        task=task,
        split=split,
        by=by,
        radeval=radeval,
        per_study=per_study,
        latex=latex,
    )
    if as_json:
        print(json.dumps(scored.as_json(by_system=len(predictions) > 1), indent=2))
        for note in scored.left_out_notes():
            typer.echo(note, err=True)
    else:
        scored.print()
    if written := [str(file) for file in (per_study, latex) if file]:
        typer.echo(f"Wrote {' and '.join(written)}.", err=True)
