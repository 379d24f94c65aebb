"""`mrid.score` and `mrid.label`: anybody's reports, with no project and no trained model."""

from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

from mrid.console import say, track
from mrid.errors import MridError
from mrid.held import ReportsInput, as_reports
from mrid.params.evaluation import CHEXBERT_BASE, EvaluateParams
from mrid.sources.report_table import read_report_rows
from mrid.text.labeler import RuleLabeler
from mrid.text.language import REMEDY, language_problem

Location = str | PathLike[str]


def score(
    references: ReportsInput,
    predictions: ReportsInput,
    *,
    chexbert: Location | None = None,
    chexbert_base: Location | None = None,
    meteor: bool = True,
    resamples: int = 1000,
    seed: int = 0,
    lexicon: Location | None = None,
    whole_cells: bool = False,
    task: str | None = None,
    split: str | None = None,
) -> dict[str, Any]:
    """What `mrid score --json` prints. Each side is a table of study_id and report, or a list of texts."""
    from mrid.evaluation.bootstrap import Bootstrap
    from mrid.evaluation.protocol import OUR_SECTIONS
    from mrid.evaluation.scorer import Scorer
    from mrid.evaluation.submissions import read_submission, score_submission

    if not (isinstance(resamples, int) and resamples > 0 and isinstance(seed, int) and seed >= 0):
        raise MridError("resamples must be a whole number above 0, and seed a whole number of 0 or more.")
    tables = as_reports(references, "references"), as_reports(predictions, "predictions")
    studies = read_submission(*tables, whole_cells=whole_cells, task=task, split=split)
    params = EvaluateParams(
        chexbert=str(chexbert) if chexbert else None,
        chexbert_base=str(chexbert_base or CHEXBERT_BASE),
        meteor=bool(meteor),
    )
    scorer = Scorer.from_params(params, lexicon=Path(lexicon) if lexicon else None)
    result = score_submission(studies, scorer, Bootstrap(resamples, seed))
    result["protocol"]["sections"] = "whole cells" if whole_cells else OUR_SECTIONS
    return result


def label(reports: ReportsInput, *, lexicon: Location | None = None) -> list[dict[str, Any]]:
    """The lines that `mrid label` prints, for a table with the columns study_id and report, or a list of texts."""
    table = read_report_rows(as_reports(reports, "reports"))
    folder = Path(lexicon) if lexicon else None
    labeler = RuleLabeler(folder)
    if problem := language_problem(table["report"], folder):
        raise MridError(f"The reports cannot be labelled: {problem}. {REMEDY} and give it as --lexicon.")
    studies = list(zip(table["study_id"], table["report"], strict=True))
    if empty := sum(not text for _, text in studies):
        say(f"{empty} of {len(studies)} reports are empty or have no findings or impression, and so have no labels.")
    labelled = [(study, asdict(labeler.label(text))) for study, text in track(studies, "Labelling", len(studies))]
    return [{"study_id": study, **labels, "changes": list(labels["changes"])} for study, labels in labelled]
