"""`mrid evaluate`: the stages that score a model, run in a folder that is laid out as a project."""

import re
from collections.abc import Mapping
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mrid.bundle.bundle import Bundle
from mrid.bundle.card import describe_source
from mrid.bundle.seen_films import refuse_seen
from mrid.console import say
from mrid.errors import MridError
from mrid.evaluation.external_cohort import ExternalCohort, read_external_cohort
from mrid.evaluation.report.render import Aggregates, write_private, write_public
from mrid.evaluation.runs.cases import CASES_FILE
from mrid.files import read_json, write_json, write_parquet
from mrid.images.pack import pack_images
from mrid.images.store import ImageStore, remove_rows
from mrid.inference.cautions import can_compare, model_cautions
from mrid.inference.loading import load_predictor
from mrid.inference.manifest import project_splits
from mrid.params.schema import Params
from mrid.project import paths
from mrid.project.checks import Checks
from mrid.project.results_folder import replacing_results
from mrid.project.settings import preset_params, with_overrides
from mrid.sources.cohort.pairs import build_pairs
from mrid.sources.lexicon import copy_lexicon, find_lexicon
from mrid.sources.stamps import stamp_files
from mrid.sources.stored import load_image_files, store_source
from mrid.tables.frames import among
from mrid.text.vocabulary import Vocabulary
from stages import build_labels, build_timeline, classify, evaluate, explain, generate, parse_reports, published_cohorts
from stages._cohort import Listing, read_listing
from stages._studies import read_studies

NO_REPORTS = "This cohort has labels and no reports, so the scores of wording mean little."
REMEDY = "Remove those patients, or choose with --split the ones that it was not trained on."
PARTLY_VAL = "partly_val"  # what results call a cohort of the model's validation patients and others
SINGLE_FILMS = "This model's training data had no priors, so each film is scored alone."
FROM_TRAINING = "chosen among the reports of this cohort's own training split"
FROM_SCORED = (
    "chosen among the scored reports themselves, for want of a training split, which makes them harder to beat"
)


def evaluate_model(model: str, chosen: Mapping[str, Any], split: str | None, output: Path) -> list[str]:
    """`chosen` are parameters by their dotted keys, with absolute paths. Returns what limits the scores."""
    bundle = load_predictor(model, chosen["runtime.device"]).bundle
    bundle.network.cpu()  # Each stage loads its own.
    bundle.image_encoder_folder = bundle.image_encoder_folder.absolute()
    params = _checked_params(bundle, chosen)
    cohort = read_external_cohort(params.data, split)
    source = cohort.source
    if source.kind == "mimic" and Path(params.data.path, paths.PHANTOM_NOTE.name).is_file():  # It has MIMIC's layout.
        source = replace(source, kind="phantom", name="The phantom")
    if not can_compare(bundle.record):
        source = replace(source, progression=source.progression[:0], chest_imagenome=None)
    cohort = replace(cohort, source=source)

    with replacing_results(output, source.originals) as work, chdir(work):
        try:
            _pack(bundle, params, cohort)
            validated = _validated_patients(bundle, cohort)
            if validated.any():
                cohort = cohort.named("val")
                _write_source(bundle, cohort)
            split_name = PARTLY_VAL if validated.any() and not validated.all() else cohort.split
            say(f"{source.name}: scoring {len(validated):,} patients as the {split_name} split.")
            params = with_overrides(params, {"evaluate.split": cohort.split})
            cautions = _cautions(bundle, cohort, validated)
            _prepare(bundle, params)
            _score(bundle, params, cohort, split_name, cautions)
        except MridError as error:
            raise MridError(re.sub(r"(?<=listed in )(?=data/)", lambda _: f"{work}/", str(error))) from None
        remove_rows(paths.IMAGES)
        paths.METRICS.rename(paths.METRICS.name)
    return cautions


def _checked_params(bundle: Bundle, chosen: Mapping[str, Any]) -> Params:
    record = bundle.record
    params = preset_params(
        "demo",
        {
            "data.lexicon": bundle.lexicon and str(bundle.lexicon.absolute()),
            **{f"data.{key}": value for key, value in record.splitting.items()},
            **{f"generate.{key}": value for key, value in record.generate},
            # Any one of the additions has the whole timeline built, and this one needs no dates.
            "model.indication": bundle.network.config.reads_clinical_context,
            **chosen,
        },
    )
    if Vocabulary.read(find_lexicon(params.data, Path())).observations != bundle.vocabulary.observations:
        raise MridError(
            "The model's findings are not the lexicon's. Give the lexicon that it was trained with: --lexicon."
        )
    checks = Checks(params, Path())
    checks.lexicon()
    checks.chexbert()
    return params


def _write_source(bundle: Bundle, cohort: ExternalCohort) -> None:
    no_stamps = stamp_files(Path(), [])
    store_source(paths.SOURCE, cohort.source, cohort.files, no_stamps, bundle.vocabulary.is_frontal_chest)


def _pack(bundle: Bundle, params: Params, cohort: ExternalCohort) -> None:
    _write_source(bundle, cohort)
    copy_lexicon(find_lexicon(params.data, Path()), paths.LEXICON)
    parse_reports.main(params)
    pack_images(
        load_image_files(paths.SOURCE),
        paths.IMAGES,
        bundle.images.size,
        max_unreadable=params.data.max_unreadable,
        workers=None,
        resume_folder=paths.IMAGES.with_name("packing"),
        equalize_all=bundle.images.equalize_all,
    )


def _validated_patients(bundle: Bundle, cohort: ExternalCohort) -> pd.Series:
    """By patient, whether they were in the model's validation split. One of its training split stops the command."""
    images = cohort.source.images
    films = images[among(images["image_id"], read_listing().readable)]
    met_in = [bundle.seen_films.splits_of(films["image_id"], ImageStore(paths.IMAGES).read)]
    # A public dataset's ids hold in every copy of it. Two hospitals' ids may just coincide.
    if bundle.seen_films.cautions or bundle.record.source == cohort.source.kind != "manifest":
        met_in.append(films["patient_id"].map(project_splits(films, bundle)).to_numpy())
    is_trained, is_validated = (np.any([splits == name for splits in met_in], axis=0) for name in ("train", "val"))
    refuse_seen(films, is_trained, "trained", paths.TRAINED_ON, REMEDY)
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


def _prepare(bundle: Bundle, params: Params) -> None:
    _pair(read_listing(), params, can_compare(bundle.record))
    for stage in (build_timeline, build_labels, published_cohorts):
        stage.main(params)


def _pair(listing: Listing, params: Params, with_priors: bool) -> None:
    listing.check_headers(params.data.max_unreadable)
    reports = pd.read_parquet(paths.REPORTS, columns=["study_id", "text"])
    doubts = listing.doubts(reports)
    unpaired = doubts.index if with_priors else listing.images["study_id"]
    pairs = build_pairs(listing.images, listing.readable, reports.dropna()["study_id"], unpaired)
    if pairs.empty:
        raise MridError("No study to be scored has both a readable frontal image and a report with findings.")
    studies = listing.write_cohort(reports, pairs, doubts)["listed"]["studies"]
    say(f"{len(pairs):,} of {studies:,} studies can be scored, {pairs['prior_study_id'].count():,} with a prior.")


def _score(bundle: Bundle, params: Params, cohort: ExternalCohort, split_name: str, cautions: list[str]) -> None:
    model = bundle.image_encoder_folder.parent
    generate.main(params, model)
    classify.main(params, model)
    has_training = _add_training_pairs(cohort.training)
    protocol = {
        "model": f"weights {bundle.weights_digest()}, trained on {describe_source(bundle.record.source)}",
        "constant_reports": FROM_TRAINING if has_training else FROM_SCORED,
        **({"cautions": " ".join(cautions)} if cautions else {}),
    }
    evaluate.score_run(
        params, bool(bundle.network.config.state_findings), "train" if has_training else cohort.split, protocol
    )
    explain.main(params, model)
    for file in (paths.METRICS, paths.EVALUATION):
        write_json(file, read_json(file) | {"split": split_name})
    aggregates = Aggregates(read_json(paths.EVALUATION), read_json(paths.COHORT), reversal={}, curves={})
    write_public(paths.PUBLIC_REPORT, aggregates)
    cases = read_json(paths.SCORES / CASES_FILE)
    write_private(paths.PRIVATE_REPORT, aggregates, cases, ImageStore(paths.IMAGES), paths.EXPLANATIONS)


def _add_training_pairs(images: pd.DataFrame) -> bool:
    """They supply only the constant reports, so their films are not opened."""
    if images.empty:
        return False
    scored, reports = read_studies()
    listing = replace(read_listing(), images=images, readable=images["image_id"].tolist())
    pairs = build_pairs(images, listing.readable, reports.dropna()["study_id"], listing.doubts(reports).index)
    write_parquet(paths.PAIRS, pd.concat([scored, pairs]))
    return not pairs.empty
