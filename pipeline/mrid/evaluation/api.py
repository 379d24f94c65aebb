"""`mrid.score` and `mrid.label`: anybody's reports, with no project and no trained model."""

from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

from mrid.console import say, track
from mrid.errors import MridError
from mrid.files import HeldFile
from mrid.held import ReportsInput, as_reports
from mrid.params.evaluation import CHEXBERT_BASE, EvaluateParams
from mrid.tables.reader import read_table
from mrid.text.labeler import RuleLabeler
from mrid.text.sections import free_sections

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
) -> dict[str, Any]:
    """What `mrid score --json` prints. Each side is a table of study_id and report, or a list of texts."""
    from mrid.evaluation.bootstrap import Bootstrap
    from mrid.evaluation.scorer import Scorer
    from mrid.evaluation.submissions import read_submission, score_submission

    if not (isinstance(resamples, int) and resamples > 0 and isinstance(seed, int) and seed >= 0):
        raise MridError("resamples must be a whole number above 0, and seed a whole number of 0 or more.")
    studies = read_submission(as_reports(references, "references"), as_reports(predictions, "predictions"))
    params = EvaluateParams(
        chexbert=str(chexbert) if chexbert else None,
        chexbert_base=str(chexbert_base or CHEXBERT_BASE),
        meteor=bool(meteor),
    )
    scorer = Scorer.from_params(params, lexicon=Path(lexicon) if lexicon else None)
    return score_submission(studies, scorer, Bootstrap(resamples, seed))


def label(reports: ReportsInput, *, lexicon: Location | None = None) -> list[dict[str, Any]]:
    """The lines that `mrid label` prints, for a table with the columns study_id and report, or a list of texts."""
    studies = _read_studies(as_reports(reports, "reports"))
    labeler = RuleLabeler(Path(lexicon) if lexicon else None)
    if empty := sum(not text for _, text in studies):
        say(f"{empty} of {len(studies)} reports are empty or have no findings or impression, and so have no labels.")
    labelled = [(study, asdict(labeler.label(text))) for study, text in track(studies, "Labelling", len(studies))]
    return [{"study_id": study, **labels, "changes": list(labels["changes"])} for study, labels in labelled]


def _read_studies(file: Path | HeldFile) -> list[tuple[str, str]]:
    """Each row's id, with its findings and impression: an indication such as "? pneumonia" is not a finding."""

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
