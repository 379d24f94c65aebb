"""`mrid.score` and `mrid.label`: anybody's reports, with no project and no trained model."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mrid.console import say, track
from mrid.errors import MridError
from mrid.evaluation.report_table import read_report_rows, with_lone_report
from mrid.files import write_text
from mrid.held import ReportsInput, as_reports, wrong_type
from mrid.params.schema import CHEXBERT_BASE, EvaluateParams
from mrid.privacy import guard
from mrid.tables.writer import write_table
from mrid.text.labeler import RuleLabeler
from mrid.text.language import REMEDY, language_problem

if TYPE_CHECKING:
    from mrid.evaluation.systems import ScoredSystems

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
    scored = score_systems(**locals())
    return scored.as_json(by_system=bool(others) or isinstance(predictions, Mapping))


def score_systems(
    references: ReportsInput,
    predictions: ReportsInput | Mapping[str, ReportsInput],
    others: Sequence[ReportsInput],
    *,
    chexbert: Location | None,
    chexbert_base: Location | None,
    meteor: bool,
    resamples: int,
    seed: int,
    lexicon: Location | None,
    whole_cells: bool,
    task: str | None,
    split: str | None,
    by: str | Sequence[str] | None,
    radeval: str | Sequence[str] | None,
    per_study: Location | None,
    latex: Location | None,
) -> "ScoredSystems":
    """Check every argument before any slow work, then score, and write the files that were asked for."""
    from mrid.evaluation.bootstrap import Bootstrap
    from mrid.evaluation.labelers import Labelers, load_chexbert
    from mrid.evaluation.metrics.radeval import choose_metrics
    from mrid.evaluation.submissions import named_systems, read_submission
    from mrid.evaluation.systems import ScoredSystems

    if not (isinstance(resamples, int) and resamples > 0 and isinstance(seed, int) and seed >= 0):
        raise MridError("resamples must be a whole number above 0, and seed a whole number of 0 or more.")
    radeval_metrics = choose_metrics(_as_names(radeval, "radeval"))
    true, systems = as_reports(references, "references"), named_systems(predictions, others)
    originals = guard(true, *systems.values())
    submission = read_submission(true, systems, whole_cells=whole_cells, task=task, split=split, by=_as_names(by, "by"))
    if per_study_file := _as_file(per_study, "--per-study", ".csv"):
        originals.prepare(per_study_file, "--per-study")
    if latex_file := _as_file(latex, "--latex", ".tex"):
        originals.check(latex_file, "--latex")
    params = EvaluateParams(
        chexbert=str(chexbert) if chexbert else None, chexbert_base=str(chexbert_base or CHEXBERT_BASE)
    )
    labelers = Labelers(load_chexbert(params), Path(lexicon) if lexicon else None)
    scored = ScoredSystems(submission, labelers, bool(meteor), radeval_metrics, Bootstrap(resamples, seed))
    if per_study_file:
        with originals.writing(per_study_file):
            write_table(per_study_file, scored.per_study())
    if latex_file:
        write_text(latex_file, scored.as_latex())
    return scored


def label(reports: ReportsInput, *, lexicon: Location | None = None) -> list[dict[str, Any]]:
    """The lines that `mrid label` prints, for a table of study_id and report, a report's .txt, or a list of texts."""
    guard(given := as_reports(reports, "reports"))
    table = read_report_rows(with_lone_report(given))
    folder = Path(lexicon) if lexicon else None
    labeler = RuleLabeler(folder)
    if problem := language_problem(table["report"], folder):
        raise MridError(f"The reports cannot be labelled: {problem}. {REMEDY} and give it as --lexicon.")
    studies = list(zip(table["study_id"], table["report"], strict=True))
    if empty := sum(not text for _, text in studies):
        say(f"{empty} of {len(studies)} reports are empty or have no findings or impression, and so have no labels.")
    labelled = [(study, asdict(labeler.label(text))) for study, text in track(studies, "Labelling", len(studies))]
    return [{"study_id": study, **labels, "changes": list(labels["changes"])} for study, labels in labelled]


def _as_names(given: object, argument: str) -> list[str]:
    names = [given] if isinstance(given, str) else given or []
    if not (isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)):
        raise wrong_type(argument, given, "a name, or a list of names")
    return list(names)


def _as_file(given: object, option: str, suffix: str) -> Path | None:
    if given is None:
        return None
    if not isinstance(given, str | PathLike):
        raise wrong_type(option, given, "a path")
    file = Path(given)
    if file.suffix.lower() != suffix or file.is_dir():
        raise MridError(f"{option} takes the name of a {suffix} file, which {file} is not.")
    return file
