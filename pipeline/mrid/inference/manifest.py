"""Every study of a manifest, predicted with its prior and its clinical context."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import numpy as np
import pandas as pd

from mrid.bundle.bundle import Bundle
from mrid.console import track
from mrid.distributed import DistributedContext
from mrid.errors import MridError
from mrid.files import Readable
from mrid.findings.decision import PredictedFindings
from mrid.findings.states import NO_HEADS
from mrid.images.decode import UnreadableImageError
from mrid.images.header import DicomHeader, read_dicom_header
from mrid.images.store import as_pairs
from mrid.inference.cautions import (
    CUT_SHORT,
    NEVER_COMPARED,
    can_compare,
    model_cautions,
    other_ways,
    refusal,
    unfamiliar,
)
from mrid.inference.cohort import UNKNOWN, PairRunner
from mrid.inference.drafts import Report
from mrid.inference.prediction import read_film
from mrid.inference.predictor import Predictor
from mrid.model.image_encoder import Encoded
from mrid.model.inputs import FilmOrder, Study, Timeline
from mrid.params.schema import DataParams, DateOrder
from mrid.sources.cohort.build import Listing
from mrid.sources.cohort.pairs import (
    MAX_GAP_DAYS,
    NO_PRIOR,
    build_timeline,
    choose_frontals,
    lacks_its_named_prior,
    names_its_prior,
    too_long_after_their_priors,
)
from mrid.sources.cohort.splits import splits_digest
from mrid.sources.manifest import read_manifest
from mrid.sources.reports import parse_reports, with_indications
from mrid.sources.source import FRONTAL_VIEWS, Source
from mrid.sources.source import rows as row_numbers
from mrid.text.vocabulary import DIRECTIONS
from mrid.workspace import Workspace

TIED_PRIOR = "The prior is one of several studies at that time. To choose another, add a prior_study_id column."
UNUSABLE_PRIOR = "The study that prior_study_id names has no usable frontal film."
PRIOR_COLUMNS = ["prior_study_id", "prior_image_id", "gap_days"]

# From a bundle in a project's `models/`, the project's list of images.
PROJECT_IMAGES = "../.." / Workspace.source / "studies/images.parquet"

# Films past this many bytes are kept in a private temporary file.
BYTES_IN_MEMORY = 1 << 30
SINGLE_FILMS = "This model's training data had no priors, so each film is read alone."


class Films:
    """A manifest's films, each read once into `store`, so that one which moves during a long run loses nothing.

    All are tried before pairing, because one that cannot be used cannot be a prior.
    """

    def __init__(self, root: Path, names: list[str], predictor: Predictor, store: IO[bytes]) -> None:
        self._store, self._size = store, predictor.bundle.images.size
        self._offsets: dict[str, int] = {}
        self.headers: dict[str, DicomHeader | None] = {}
        self.refused: dict[str, str] = {}
        self.doubts: dict[str, str] = {}  # about those that are unlike the training films, and allowed
        self.faults: dict[str, list[str]] = {}
        for name in track(names, "Reading images", len(names)):
            with suppress(UnreadableImageError):  # Reading its pixels gives the reason.
                self.headers[name] = read_dicom_header(root / name)
            if reason := refusal([self.headers.get(name)], predictor.bundle.vocabulary):
                self.refused[name] = reason
                continue
            try:
                film = read_film(root / name, predictor)
            except UnreadableImageError as error:
                self.faults.setdefault(error.reason, []).append(name)
                continue
            if doubt := unfamiliar(film, predictor.bundle):
                if not predictor.allows_unfamiliar:
                    self.refused[name] = f"{doubt} {other_ways(predictor.bundle.record)}"
                    continue
                self.doubts[name] = doubt
            self._offsets[name] = store.tell()
            store.write(film.tobytes())
        self.readable = list(self._offsets)

    def read(self, names: list[str]) -> np.ndarray:
        return np.stack([self._read_one(name) for name in names])

    def _read_one(self, name: str) -> np.ndarray:
        self._store.seek(self._offsets[name])
        return np.frombuffer(self._store.read(self._size**2), np.uint8).reshape(self._size, self._size)


def pair_studies(images: pd.DataFrame, readable: Collection[str]) -> pd.DataFrame:
    """The columns of `build_pairs`; `tied`, if another prior is as recent; and `refused`, a reason or ""."""
    studies, _ = Listing(images, readable).pair(reports=None)
    frontals = choose_frontals(images, readable).set_index("study_id")
    is_tied = frontals.duplicated(["patient_id", "time"], keep=False)
    is_named = studies["study_id"].isin(frontals.index[names_its_prior(frontals)])
    lacking = frontals.index[lacks_its_named_prior(frontals.reset_index())]
    return studies.assign(
        tied=~is_named & studies["prior_study_id"].isin(frontals.index[is_tied]),
        refused=studies["study_id"].isin(lacking).map({True: UNUSABLE_PRIOR, False: ""}),
    )


def known_splits(images: pd.DataFrame, bundle: Bundle, films: Films) -> pd.Series:
    """By patient: the split in which the model met them, or else the manifest's own, or else "".

    Training data is then never scored along with the rest.
    """
    is_same = splits_digest(images) == bundle.record.splits_digest  # It is the manifest that was trained on.
    splits = images.groupby("patient_id")["split" if is_same else "listed_split"].first()
    if not is_same:
        splits.update(project_splits(images, bundle))
    seen = pd.Series(bundle.seen_films.splits_of(films.readable, films.read), films.readable)
    met_in = images["image_id"].map(seen)
    for split in ("val", "train"):
        splits[images.loc[met_in == split, "patient_id"].unique()] = split
    return splits


def project_splits(images: pd.DataFrame, bundle: Bundle) -> pd.Series:
    """The splits of those patients who are also in the project that the bundle lies in."""
    if not (listing := bundle.image_encoder_folder.parent / PROJECT_IMAGES).is_file():
        return pd.Series(dtype="str")
    trained_on = pd.read_parquet(listing, columns=["patient_id", "image_id", "split"])
    # An id alone could be another hospital's patient, so a film's name must agree too.
    shared = _by_file_name(trained_on).merge(_by_file_name(images[["patient_id", "image_id"]]))
    return shared.groupby("patient_id")["split"].first()


def _by_file_name(images: pd.DataFrame) -> pd.DataFrame:
    return images.assign(image_id=images["image_id"].str.replace(r"^.*/|\.[A-Za-z]+$", "", regex=True))


def predict_studies(
    predictor: Predictor, manifest: Readable, date_order: DateOrder | None
) -> tuple[pd.DataFrame, list[str]]:
    """One row per study with a readable frontal film, and what the user should know about the whole."""
    return predict_listed(predictor, read_listed(predictor.bundle, manifest, date_order), manifest)


def read_listed(bundle: Bundle, manifest: Readable, date_order: DateOrder | None) -> Source:
    try:
        params = DataParams.model_validate({**bundle.record.splitting, "date_order": date_order})
        return read_manifest(manifest, params, need_reports=False, views=bundle.vocabulary.views)
    except MridError as error:  # there is no params.yaml here
        raise MridError(str(error).replace("`data.date_order`", "--date-order")) from None


def predict_listed(predictor: Predictor, source: Source, manifest: Readable) -> tuple[pd.DataFrame, list[str]]:
    """`predict_studies`, for a caller that needs the manifest's `source` too."""
    bundle = predictor.bundle
    images = source.images
    if not images["listed_prior"].isin(["", NO_PRIOR]).all() and not can_compare(bundle.record):
        raise MridError(f"{manifest.name} names priors in prior_study_id. {NEVER_COMPARED}")
    with SpooledTemporaryFile(BYTES_IN_MEMORY) as store:
        frontal = images.loc[images["view"].isin(FRONTAL_VIEWS), "image_id"].tolist()
        films = Films(source.image_root, frontal, predictor, store)
        signs = {name: header.signs_of_a_copy for name, header in films.headers.items() if header}
        images = images.assign(signs_of_a_copy=images["image_id"].map(signs))
        studies = _with_refused_films(pair_studies(images, films.readable), images, films)
        notes = _count_omissions(images, studies, films)
        if not films.readable:
            raise MridError(" ".join([f"{manifest.name} has no study to predict.", *notes, *set(studies["refused"])]))
        if studies["prior_image_id"].count() and not can_compare(bundle.record):
            studies = studies.assign(tied=False, **{name: studies[name][:0] for name in PRIOR_COLUMNS})
            notes.append(SINGLE_FILMS)
        answers = _answer(predictor, studies, source, films)
        splits = known_splits(images, bundle, films)

    pairs = as_pairs(studies["image_id"], studies["prior_image_id"])
    doubts = [dict.fromkeys(films.doubts[film] for film in pair if film in films.doubts) for pair in pairs]
    cautions = [
        [] if refused else [*model_cautions(bundle.record), *doubted, *[TIED_PRIOR] * tied, *[CUT_SHORT] * cut]
        for refused, doubted, tied, cut in zip(
            answers["refused"], doubts, studies["tied"], answers["truncated"], strict=True
        )
    ]
    counts = Counter(caution for found in cautions for caution in found)
    counts.update(f"Left blank: {reason}" for reason in answers["refused"] if reason)
    notes += [f"{caution} ({count:,} of {len(studies):,} studies)" for caution, count in counts.items()]

    table = studies.drop(columns=["tied", "refused"])
    table["split"] = table["patient_id"].map(splits)
    table = table.rename(columns={"image_id": "image", "prior_image_id": "prior_image"})
    return table.join(answers).assign(warnings=[" ".join(found) for found in cautions]), notes


def _with_refused_films(studies: pd.DataFrame, images: pd.DataFrame, films: Films) -> pd.DataFrame:
    """A study keeps its row if its only frontal film is refused."""
    refused = choose_frontals(images[~images["study_id"].isin(studies["study_id"])], films.refused)
    rows = refused[["patient_id", "study_id", "image_id"]].assign(tied=False)
    rows["refused"] = rows["image_id"].map(films.refused).astype("str")
    return pd.concat([studies, rows]).sort_values("patient_id", kind="stable", ignore_index=True)


def _answer(predictor: Predictor, studies: pd.DataFrame, source: Source, films: Films) -> pd.DataFrame:
    """For each study, the model's answer or the reason why it was `refused`."""
    config, known = predictor.network.config, pd.DataFrame()
    if config.reads_clinical_context:
        reports = with_indications(source.reports, parse_reports(source.reports))
        known = build_timeline(source.images, films.readable, reports)
    timeline = Timeline(known, config)
    asked = [timeline.study(*pair) for pair in as_pairs(studies["image_id"], studies["prior_image_id"])]
    reasons = [
        reason or refusal(list(map(films.headers.get, FilmOrder.of([study]).image_ids)), predictor.bundle.vocabulary)
        for study, reason in zip(asked, studies["refused"], strict=True)
    ]

    def predict(batch: list[Study], encoded: Mapping[str, Encoded]) -> Iterable[dict[str, Any]]:
        compared = predictor.compare(batch, encoded)
        answers = zip(
            batch, predictor.generate(compared), predictor.progression(compared), compared.findings, strict=True
        )
        return [_row(predictor, *answer) for answer in answers]

    runner = PairRunner(predictor, films.read, DistributedContext(predictor.device))
    sound = [study for study, reason in zip(asked, reasons, strict=True) if not reason]
    rows = iter(runner.map(predict, sound, "Predicting"))
    table = pd.DataFrame([{"report": "", "truncated": False} if reason else next(rows) for reason in reasons]).round(6)
    return table.assign(refused=[reason or "" for reason in reasons])


def _row(
    predictor: Predictor,
    study: Study,
    report: Report,
    progression: dict[str, tuple[float, ...]],
    findings: PredictedFindings,
) -> dict[str, Any]:
    """A finding has directions only if there is a prior and, as far as the heads can tell, it is in either film."""
    heads = predictor.encoder.heads.config if predictor.encoder.heads else NO_HEADS
    shown = progression if study.prior_image_id else {}
    if findings.presence and predictor.bundle.record.heads_give_progression:
        shown = findings.changes
    names = dict.fromkeys(
        [*progression, *(heads.with_direction if predictor.bundle.record.heads_give_progression else ())]
    )
    states = {state.finding: state for state in findings.states}
    return {
        "report": report.text,
        "truncated": report.truncated,
        **{
            f"{name}_{way}": one
            for name in names
            for way, one in zip(DIRECTIONS, shown.get(name, UNKNOWN), strict=True)
        },
        **{f"{name}_present": probability for name, probability in findings.presence.items()},
        **{f"{name}_direction": states[name].direction for name in heads.with_direction},
        **{f"{name}_side": states[name].side for name in heads.with_side},
        **{f"{name}_severity": severity for name, severity in findings.severity.items()},
    }


def _count_omissions(images: pd.DataFrame, studies: pd.DataFrame, films: Films) -> list[str]:
    """By row, since a file or a study may be named after its patient."""
    notes = [
        f"Cannot read {len(names):,} of the images ({row_numbers(images.index[images['image_id'].isin(names)])}): "
        f"{reason}."
        for reason, names in films.faults.items()
    ]
    every = images.drop_duplicates("study_id")
    if len(absent := every.index[~every["study_id"].isin(studies["study_id"])]):
        notes.append(
            f"Left out {len(absent):,} of {len(every):,} studies, with no readable frontal film: {row_numbers(absent)}."
        )
    if too_far := len(too_long_after_their_priors(choose_frontals(images, films.readable))):
        notes.append(
            f"{too_far:,} of {len(every):,} studies come over {MAX_GAP_DAYS:,.0f} days after the one before, "
            "so they were not paired with it."
        )
    is_unpaired = ~every["study_id"].isin(
        studies.dropna(subset="prior_study_id")[["study_id", "prior_study_id"]].stack()
    )
    untimed = every["time"].isna() & every["patient_id"].duplicated(keep=False) & is_unpaired
    if untimed.any():
        notes.append(
            f"{untimed.sum():,} of {len(every):,} studies have no date or day_offset, "
            "so they were not paired with their patient's other studies."
        )
    return notes
