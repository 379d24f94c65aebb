"""`mrid evaluate`: the pipeline's own stages for scoring, run on any model and any cohort, with no project."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mrid.bundle.bundle import Bundle
from mrid.bundle.card import describe_source
from mrid.bundle.seen_films import refuse_seen
from mrid.console import say
from mrid.errors import MridError
from mrid.evaluation.run_files import score_run, write_run_reports
from mrid.files import read_json, write_json, write_parquet
from mrid.images.store import ImageStore, remove_rows
from mrid.inference.cautions import can_compare, model_cautions, unfamiliar
from mrid.inference.loading import load_predictor
from mrid.inference.manifest import project_splits
from mrid.locations import configured_path, locate_weights
from mrid.params.loading import with_overrides
from mrid.params.schema import DateOrder, Params
from mrid.project.check.checks import Checks
from mrid.project.results_folder import check_folder, replacing_results
from mrid.project.runner import run
from mrid.project.settings import preset_params
from mrid.project.stages import STAGES
from mrid.sources.cohort.build import Listing, Policy, build_cohort
from mrid.sources.cohort.external import ExternalCohort, read_external_cohort
from mrid.sources.lexicon import copy_lexicon, find_lexicon
from mrid.sources.stamps import stamp_files
from mrid.sources.stored import store_source
from mrid.text.vocabulary import Vocabulary
from mrid.workspace import Workspace

Location = str | PathLike[str]

NO_REPORTS = "This cohort has labels and no reports, so the scores of wording mean little."
REMEDY = "Remove those patients, or choose with --split the ones that it was not trained on."
PARTLY_VAL = "partly_val"  # what results call a cohort of the model's validation patients and others
SINGLE_FILMS = "This model's training data had no priors, so each film is scored alone."
UNFAMILIAR = (
    "{:,} of the {:,} films are unlike those that the model was trained on. They are scored with the rest, "
    "though `mrid predict` would refuse them."
)
FROM_TRAINING = "chosen among the reports of this cohort's own training split"
FROM_SCORED = (
    "chosen among the scored reports themselves, for want of a training split, which makes them harder to beat"
)


class Evaluation(NamedTuple):
    metrics: dict[str, Any]  # as in `metrics.json`
    cautions: list[str]  # what limits them


def evaluate(
    data: Location,
    output: Location,
    model: Location | None = None,
    *,
    split: str | None = None,
    progression_labels: Location | None = None,
    lexicon: Location | None = None,
    date_order: DateOrder | None = None,
    max_unreadable: float = 0.01,
    chexbert: str | None = None,
    chexbert_base: str | None = None,
    meteor: bool = True,
    device: str = "auto",
) -> Evaluation:
    """Score a model on a manifest or a dataset's folder, and write the results to the folder `output`.

    The arguments are those of `mrid evaluate`.
    """
    check_folder(output := Path(output).expanduser())
    files = {"data.path": data, "data.progression_labels": progression_labels, "data.lexicon": lexicon}
    weights = {"evaluate.chexbert": chexbert, "evaluate.chexbert_base": chexbert_base}
    chosen = {
        **{key: str(configured_path(key, str(path), Path())) for key, path in files.items() if path},
        **{key: locate_weights(name, Path.cwd()) for key, name in weights.items() if name},
        "data.date_order": date_order,
        "data.max_unreadable": max_unreadable,
        "evaluate.meteor": meteor,
        "runtime.device": device,
    }
    bundle = load_predictor(model, device).bundle
    bundle.network.cpu()  # Each stage loads its own.
    params = _checked_params(bundle, chosen)
    cohort = _as_scored(read_external_cohort(params.data, split), params, bundle)
    with replacing_results(output.resolve(), cohort.source.originals) as folder:
        workspace = Workspace(folder, Path(), model=bundle.image_encoder_folder.parent)
        cautions = _evaluate(bundle, cohort, params, workspace)
        remove_rows(workspace.images)
        shutil.rmtree(workspace.state(""))
        metrics = read_json(workspace.metrics.rename(folder / workspace.metrics.name))
    return Evaluation(metrics, cautions)


def _checked_params(bundle: Bundle, chosen: Mapping[str, Any]) -> Params:
    """The model settles how films are prepared and reports written. The rest of a preset goes unread."""
    record = bundle.record
    params = preset_params(
        "demo",
        {
            "data.lexicon": bundle.lexicon and str(bundle.lexicon.absolute()),
            **{f"data.{key}": value for key, value in record.splitting.items()},
            **{f"generate.{key}": value for key, value in record.generate},
            "images.size": bundle.images.size,
            "images.crop": bundle.images.crop,
            # Any one of the additions has the whole timeline built, and this one needs no dates.
            "model.indication": bundle.network.config.reads_clinical_context,
            **chosen,
        },
    )
    if Vocabulary.read(find_lexicon(params.data, Path())).observations != bundle.vocabulary.observations:
        raise MridError(
            "The model's findings are not the lexicon's. Give the lexicon that it was trained with: --lexicon."
        )
    checks = Checks(params, Workspace(Path()))
    checks.lexicon()
    checks.chexbert()
    return params


def _as_scored(cohort: ExternalCohort, params: Params, bundle: Bundle) -> ExternalCohort:
    source = cohort.source
    if source.kind == "mimic" and Path(params.data.path, Workspace.phantom_note.name).is_file():  # It has that layout.
        source = replace(source, kind="phantom", name="The phantom")
    if not can_compare(bundle.record):
        source = replace(source, progression=source.progression[:0], chest_imagenome=None)
    return replace(cohort, source=source)


def _evaluate(bundle: Bundle, cohort: ExternalCohort, params: Params, workspace: Workspace) -> list[str]:
    """Returns what limits the scores."""

    def run_stages(*names: str) -> None:
        for name in names:
            run(STAGES[name], params, workspace)

    _store(cohort, bundle, workspace)
    copy_lexicon(params.data, workspace)
    run_stages("parse_reports", "pack_images")
    validated = _validated_patients(bundle, cohort, workspace)
    if validated.any():
        _store(cohort := cohort.named("val"), bundle, workspace)
    split_name = PARTLY_VAL if validated.any() and not validated.all() else cohort.split
    say(f"{cohort.source.name}: scoring {len(validated):,} patients as the {split_name} split.")
    params = with_overrides(params, {"evaluate.split": cohort.split})

    pairs, accounts = build_cohort(params, workspace, Policy(with_priors=can_compare(bundle.record)))
    listed, paired = accounts["listed"]["studies"], pairs["prior_study_id"].count()
    say(f"{len(pairs):,} of {listed:,} studies can be scored, {paired:,} with a prior.")
    run_stages("build_timeline", "build_labels", "published_cohorts", "generate", "classify")

    store, scored = ImageStore(workspace.images), {*pairs["image_id"], *pairs["prior_image_id"].dropna()}
    unlike = sum(bool(unfamiliar(store.read([film])[0], bundle)) for film in scored)
    has_training, cautions = _add_training_pairs(cohort, workspace), _cautions(bundle, cohort, validated)
    if unlike:
        cautions.append(UNFAMILIAR.format(unlike, len(scored)))
    protocol = {
        "model": f"weights {bundle.weights_digest()}, trained on {describe_source(bundle.record.source)}",
        "constant_reports": FROM_TRAINING if has_training else FROM_SCORED,
        **({"cautions": " ".join(cautions)} if cautions else {}),
    }
    score_run(params, workspace, "train" if has_training else cohort.split, protocol)
    run_stages("explain")
    for file in (workspace.metrics, workspace.evaluation):
        write_json(file, read_json(file) | {"split": split_name} | ({"unfamiliar_films": unlike} if unlike else {}))
    write_run_reports(workspace, reversal={}, curves={})
    return cautions


def _store(cohort: ExternalCohort, bundle: Bundle, workspace: Workspace) -> None:
    no_stamps = stamp_files(Path(), [])
    store_source(workspace.source, cohort.source, cohort.files, no_stamps, bundle.vocabulary.is_frontal_chest)


def _validated_patients(bundle: Bundle, cohort: ExternalCohort, workspace: Workspace) -> pd.Series:
    """By patient, whether they were in the model's validation split. One of its training split stops the command."""
    films = Listing.read(workspace).films
    met_in = [bundle.seen_films.splits_of(films["image_id"], ImageStore(workspace.images).read)]
    # A public dataset's ids hold in every copy of it. Two hospitals' ids may just coincide.
    if bundle.seen_films.cautions or bundle.record.source == cohort.source.kind != "manifest":
        met_in.append(films["patient_id"].map(project_splits(films, bundle)).to_numpy())
    is_trained, is_validated = (np.any([splits == name for splits in met_in], axis=0) for name in ("train", "val"))
    refuse_seen(films, is_trained, "trained", workspace.trained_on, REMEDY)
    return films.assign(is_validated=is_validated).groupby("patient_id")["is_validated"].any()


def _cautions(bundle: Bundle, cohort: ExternalCohort, validated: pd.Series) -> list[str]:
    cautions = [*model_cautions(bundle.record), *bundle.seen_films.cautions]
    if validated.any():
        cautions.append(
            f"{validated.sum():,} of the {len(validated):,} patients were in the model's validation split, which chose "
            "its thresholds and its best epoch. Their scores are somewhat too high, so this is not a test."
        )
    if cohort.source.reports.from_labels:
        cautions.append(NO_REPORTS)
    if blank := cohort.source.notes.get("blank_findings_taken_as_normal"):
        cautions.append(f"{blank:,} studies were taken as normal because their findings are blank.")
    return cautions if can_compare(bundle.record) else [*cautions, SINGLE_FILMS]


def _add_training_pairs(cohort: ExternalCohort, workspace: Workspace) -> bool:
    """They supply only the constant reports, so their films are not opened."""
    if cohort.training.empty:
        return False
    scored, reports = workspace.read_studies()
    pairs, _ = Listing(cohort.training, cohort.training["image_id"].tolist(), cohort.source.kind).pair(reports)
    write_parquet(workspace.pairs, pd.concat([scored, pairs]))
    return not pairs.empty
