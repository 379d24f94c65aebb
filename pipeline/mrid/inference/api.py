"""The Python API. Images are paths to JPEG, PNG or DICOM files, and are prepared exactly as in training."""

import warnings
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from mrid.errors import MridError
from mrid.inference.cautions import MridWarning, find_cautions
from mrid.inference.explain.explanation import Explanation, explain_pair
from mrid.inference.loading import load_predictor
from mrid.inference.manifest import predict_studies
from mrid.inference.prediction import Prediction, Progression, Reading
from mrid.inference.predictor import Predictor
from mrid.inference.priors import Date, File, Priors, arrange, unread
from mrid.params.data import DateOrder


def load(source: File, *, device: str = "auto", revision: str | None = None) -> "Model":
    """Open a bundle's folder, or a Hugging Face id at `revision`. Nothing is unpickled, and none of its code is run."""
    return Model(load_predictor(source, device, revision))


class Model:
    """Bad input raises `MridError`, and doubtful input warns with `MridWarning`. Use it from one thread at a time."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor

    def predict(
        self, image: File, prior: Priors = None, *, date: Date | None = None, indication: str | None = None
    ) -> Prediction:
        """`generate` and, with a prior, `classify`, encoding the films once.

        `prior` is a file, a `Prior` with its date and report, or a list of those. `date` is the current film's.
        """
        return self._read(image, prior, date, indication)[0].prediction

    def generate(
        self, image: File, prior: Priors = None, *, date: Date | None = None, indication: str | None = None
    ) -> str:
        """The report."""
        return self._read(image, prior, date, indication)[0].report

    def classify(
        self, image: File, prior: Priors, *, date: Date | None = None, indication: str | None = None
    ) -> Progression:
        """Finding to direction to probability, supposing that the finding is in either film."""
        return self._read(image, _needed(prior), date, indication)[0].progression

    def embed(self, image: File, prior: File | None = None) -> np.ndarray:
        """A unit vector for the film or the pair, in the space that it shares with `embed_text`."""
        with torch.no_grad():
            return self._predictor.network.embed_image(self._read(image, prior)[0].visual)[0].cpu().numpy()

    def embed_text(self, text: str) -> np.ndarray:
        """A unit vector for a report or a sentence."""
        return self._predictor.embed_texts([text])[0]

    def explain(self, image: File, prior: File) -> Explanation:
        """Heat maps, and the prediction with the pair reversed, occluded, shifted, rotated and brightened."""
        return explain_pair(*self._read(image, _needed(prior and Path(prior))))

    def predict_manifest(self, manifest: File, *, date_order: DateOrder | None = None) -> pd.DataFrame:
        """One row for each study, predicted with its prior, in batches."""
        table, notes = predict_studies(self._predictor, Path(manifest), date_order)
        for note in notes:
            warnings.warn(note, MridWarning, stacklevel=2)
        return table

    def _read(
        self, image: File, prior: Priors, date: Date | None = None, indication: str | None = None
    ) -> tuple[Reading, list[str]]:
        predictor, (priors, background) = self._predictor, arrange(prior, date, indication)
        files = Path(image), next(iter(priors), None)
        reading = Reading.of_files(predictor, *files, background)
        record, views = predictor.bundle.record, predictor.bundle.vocabulary.views
        found = (find_cautions(record, Path(image), one, views) for one in (files[1], *priors[1:]))
        cautions = [*dict.fromkeys(chain(*found)), *unread(background, predictor.network.config)]
        for caution in cautions:
            warnings.warn(caution, MridWarning, stacklevel=3)
        return reading, cautions


def _needed(prior: Priors) -> Priors:
    if not prior:
        raise MridError("A change needs two films. Give the prior as well, or use `generate` for a single film.")
    return prior
