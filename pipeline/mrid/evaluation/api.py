"""`mrid.score` and `mrid.label`: anybody's reports, with no project and no trained model."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

from mrid.console import say, track
from mrid.errors import MridError
from mrid.files import write_text
from mrid.held import ReportsInput, as_reports
from mrid.params.schema import CHEXBERT_BASE, EvaluateParams
from mrid.privacy import guard
from mrid.sources.report_table import read_report_rows
from mrid.tables.writer import write_table
from mrid.text.labeler import RuleLabeler
from mrid.text.language import REMEDY, language_problem

Location = str | PathLike[str]


def score(
    references: ReportsInput,
    predictions: ReportsInput | Mapping[str, ReportsInput],
    *others: ReportsInput,
    chexbert: Location | None = None,
    chexbert_base: Location | None = None,
    meteor: bool = True,
    resamples: int = 1000,
    seed: int = 0,
    lexicon: Location | None = None,
    whole_cells: bool = False,
    task: str | None = None,
    split: str | None = None,
    by: str | Sequence[str] = (),
    radeval: str | Sequence[str] = (),
    per_study: Location | None = None,
    latex: Location | None = None,
) -> dict[str, Any]:
    """What `mrid score --json` prints. Each side is a table of study_id and report, or a list of texts.

    A list is in the order of the references. Several systems follow each other, or come in one dict by their names.
    The first is the baseline.
    """
    from mrid.evaluation.bootstrap import Bootstrap
    from mrid.evaluation.labelers import Labelers, load_chexbert
    from mrid.evaluation.protocol import OUR_SECTIONS
    from mrid.evaluation.radeval_bridge import choose_metrics
    from mrid.evaluation.score_arguments import as_names, named_systems, prepare_outputs
    from mrid.evaluation.score_tables import latex_scores
    from mrid.evaluation.submissions import read_submission
    from mrid.evaluation.systems import ScoredSystems

    if not (isinstance(resamples, int) and resamples > 0 and isinstance(seed, int) and seed >= 0):
        raise MridError("resamples must be a whole number above 0, and seed a whole number of 0 or more.")
    radeval_metrics = choose_metrics(as_names(radeval, "radeval"))
    true, systems = as_reports(references, "references"), named_systems(predictions, others)
    originals = guard(true, *systems.values())
    submission = read_submission(true, systems, whole_cells=whole_cells, task=task, split=split, by=as_names(by, "by"))
    per_study_file, latex_file = prepare_outputs(per_study, latex, originals)
    params = EvaluateParams(
        chexbert=str(chexbert) if chexbert else None, chexbert_base=str(chexbert_base or CHEXBERT_BASE)
    )
    labelers = Labelers(load_chexbert(params), Path(lexicon) if lexicon else None)
    scored = ScoredSystems(submission, labelers, bool(meteor), radeval_metrics)
    results = scored.results(Bootstrap(resamples, seed), "whole cells" if whole_cells else OUR_SECTIONS)
    if per_study_file:
        with originals.writing(per_study_file):
            write_table(per_study_file, scored.per_study())
    if latex_file:
        write_text(latex_file, latex_scores(results))
    baseline = next(iter(results))
    if others or isinstance(predictions, Mapping):
        return {"baseline": baseline, "systems": results}
    return results[baseline]


def label(reports: ReportsInput, *, lexicon: Location | None = None) -> list[dict[str, Any]]:
    """The lines that `mrid label` prints, for a table with the columns study_id and report, or a list of texts."""
    guard(given := as_reports(reports, "reports"))
    table = read_report_rows(given)
    folder = Path(lexicon) if lexicon else None
    labeler = RuleLabeler(folder)
    if problem := language_problem(table["report"], folder):
        raise MridError(f"The reports cannot be labelled: {problem}. {REMEDY} and give it as --lexicon.")
    studies = list(zip(table["study_id"], table["report"], strict=True))
    if empty := sum(not text for _, text in studies):
        say(f"{empty} of {len(studies)} reports are empty or have no findings or impression, and so have no labels.")
    labelled = [(study, asdict(labeler.label(text))) for study, text in track(studies, "Labelling", len(studies))]
    return [{"study_id": study, **labels, "changes": list(labels["changes"])} for study, labels in labelled]
