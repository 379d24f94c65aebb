"""Every study of a manifest, predicted with its patient's latest earlier film and its clinical context."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from mrid.console import track
from mrid.distributed import DistributedContext
from mrid.errors import MridError
from mrid.files import Readable
from mrid.images.reader import UnreadableImageError
from mrid.images.store import as_pairs
from mrid.inference.cautions import find_cautions
from mrid.inference.pair_runner import PairRunner
from mrid.inference.prediction import read_film
from mrid.inference.predictor import Predictor
from mrid.inference.writing.reports import Report
from mrid.model.extensions.clinical_context import Study
from mrid.model.extensions.timeline import Timeline
from mrid.model.findings.decision import PredictedFindings
from mrid.model.image_encoder import Encoded
from mrid.params.data import DataParams, DateOrder
from mrid.sources.cohort.pairs import MAX_GAP_DAYS, build_pairs, build_timeline, choose_frontals, latest_earlier
from mrid.sources.indications import with_indications
from mrid.sources.manifest import read_manifest
from mrid.sources.problems import rows as row_numbers
from mrid.sources.reports import parse_reports
from mrid.sources.source import FRONTAL_VIEWS
from mrid.text.vocabulary import DIRECTIONS

# Films past this many bytes are decoded again when their turn comes.
BYTES_KEPT = 1 << 30


def predict_studies(
    predictor: Predictor, manifest: Readable, date_order: DateOrder | None
) -> tuple[pd.DataFrame, list[str]]:
    """One row per study with a readable frontal film, and what the user should know about the whole."""
    views = predictor.bundle.vocabulary.views
    try:
        source = read_manifest(manifest, DataParams(date_order=date_order), need_reports=False, views=views)
    except MridError as error:  # there is no params.yaml here
        raise MridError(str(error).replace("`data.date_order`", "--date-order")) from None
    images, root = source.images, source.image_root
    films = _Films(root, images.loc[images["view"].isin(FRONTAL_VIEWS), "image_id"].tolist(), predictor)
    studies = build_pairs(images, films.readable, images["study_id"])
    notes = _count_omissions(images, studies, films)
    if studies.empty:
        raise MridError(" ".join([f"{manifest.name} has no study to predict.", *notes]))

    pairs = as_pairs(studies["image_id"], studies["prior_image_id"])
    config, known = predictor.network.config, pd.DataFrame()
    if config.reads_clinical_context:
        known = build_timeline(images, films.readable, with_indications(source.reports, parse_reports(source.reports)))
    timeline = Timeline(known, config)

    def predict(batch: list[Study], encoded: Mapping[str, Encoded]) -> Iterable[dict[str, object]]:
        compared = predictor.compare(batch, encoded)
        answers = zip(batch, predictor.generate(compared), predictor.classify(compared), compared.findings, strict=True)
        return [_row(predictor, *answer) for answer in answers]

    runner = PairRunner(predictor, films.read, DistributedContext(predictor.device))
    rows = runner.map(predict, [timeline.study(*pair) for pair in pairs], "Predicting")
    record = predictor.bundle.record
    cautions = [find_cautions(record, root / now, root / old if old else None, views) for now, old in pairs]
    counts = Counter(caution for found in cautions for caution in found)
    notes += [f"{caution} ({count:,} of {len(pairs):,} studies)" for caution, count in counts.items()]

    table = studies.drop(columns="split").rename(columns={"image_id": "image", "prior_image_id": "prior_image"})
    table = pd.concat([table.reset_index(drop=True), pd.DataFrame(rows).round(6)], axis=1)
    return table.assign(warnings=[" ".join(found) for found in cautions]), notes


def _row(
    predictor: Predictor, study: Study, report: Report, progression: np.ndarray, findings: PredictedFindings
) -> dict[str, object]:
    columns = [f"{finding}_{direction}" for finding in predictor.prompts.findings for direction in DIRECTIONS]
    probabilities = progression.ravel().tolist() if study.prior_image_id else [np.nan] * len(columns)
    compared = predictor.encoder.heads.config.with_direction if predictor.encoder.heads else ()
    return {
        "report": report.text,
        **dict(zip(columns, probabilities, strict=True)),
        **{f"{finding}_present": probability for finding, probability in findings.presence.items()},
        **{f"{state.finding}_direction": state.direction for state in findings.states if state.finding in compared},
    }


class _Films:
    """All are tried before pairing, because an unreadable film cannot be a prior."""

    def __init__(self, root: Path, names: list[str], predictor: Predictor) -> None:
        self._root, self._predictor = root, predictor
        self._kept: dict[str, np.ndarray] = {}
        self.readable: list[str] = []
        self.faults: dict[str, list[str]] = {}
        for name in track(names, "Reading images", len(names)):
            try:
                film = read_film(root / name, predictor)
            except UnreadableImageError as error:
                self.faults.setdefault(error.reason, []).append(name)
                continue
            self.readable.append(name)
            if len(self._kept) * film.nbytes < BYTES_KEPT:
                self._kept[name] = film

    def read(self, names: list[str]) -> np.ndarray:
        kept = self._kept
        return np.stack(
            [kept[name] if name in kept else read_film(self._root / name, self._predictor) for name in names]
        )


def _count_omissions(images: pd.DataFrame, studies: pd.DataFrame, films: _Films) -> list[str]:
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
    with_earlier = latest_earlier(choose_frontals(images, films.readable), max_gap=None)["prior_study_id"].count()
    if too_far := with_earlier - studies["prior_study_id"].count():
        notes.append(
            f"{too_far:,} of {len(every):,} studies come over {MAX_GAP_DAYS:,.0f} days after the one before, "
            "so they were not paired with it."
        )
    untimed = every["time"].isna() & every["patient_id"].duplicated(keep=False)
    if untimed.any():
        notes.append(
            f"{untimed.sum():,} of {len(every):,} studies have no date or day_offset, "
            "so they were not paired with their patient's other studies."
        )
    return notes
