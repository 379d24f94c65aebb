"""The Python API. Images are paths to JPEG, PNG or DICOM files, and are prepared exactly as in training."""

import warnings
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from mrid.errors import MridError
from mrid.inference.cautions import MridWarning, find_cautions
from mrid.inference.explanation import Explanation, explain_pair
from mrid.inference.loading import load_predictor
from mrid.inference.manifest import DateOrder, predict_studies
from mrid.inference.prediction import Prediction, Progression, Reading
from mrid.inference.predictor import Predictor

File = str | PathLike[str]


def load(source: File, *, device: str = "auto", revision: str | None = None) -> "Model":
    """Open a bundle's folder, or a Hugging Face id at `revision`. Nothing is unpickled, and none of its code is run."""
    return Model(load_predictor(source, device, revision))


class Model:
    """Bad input raises `MridError`, and doubtful input warns with `MridWarning`. Use it from one thread at a time."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor

    def predict(self, image: File, prior: File | None = None) -> Prediction:
        """`generate` and, with a prior, `classify`, encoding the films once."""
        return self._read(image, prior)[0].prediction

    def generate(self, image: File, prior: File | None = None) -> str:
        """The report."""
        return self._read(image, prior)[0].report

    def classify(self, image: File, prior: File) -> Progression:
        """Finding to direction to probability, supposing that the finding is in either film."""
        return self._read(image, _needed(prior))[0].progression

    def embed(self, image: File, prior: File | None = None) -> np.ndarray:
        """A unit vector for the film or the pair, in the space that it shares with `embed_text`."""
        with torch.no_grad():
            return self._predictor.network.embed_image(self._read(image, prior)[0].visual)[0].cpu().numpy()

    def embed_text(self, text: str) -> np.ndarray:
        """A unit vector for a report or a sentence."""
        return self._predictor.embed_texts([text])[0]

    def explain(self, image: File, prior: File) -> Explanation:
        """Heat maps, and the prediction with the pair reversed, occluded, shifted, rotated and brightened."""
        return explain_pair(*self._read(image, _needed(prior)))

    def predict_manifest(self, manifest: File, *, date_order: DateOrder | None = None) -> pd.DataFrame:
        """One row for each study, predicted with its prior, in batches."""
        table, notes = predict_studies(self._predictor, Path(manifest), date_order)
        for note in notes:
            warnings.warn(note, MridWarning, stacklevel=2)
        return table

    def _read(self, image: File, prior: File | None) -> tuple[Reading, list[str]]:
        files = Path(image), None if prior is None else Path(prior)
        reading = Reading.of_files(self._predictor, *files)
        cautions = find_cautions(self._predictor.bundle.record, *files)
        for caution in cautions:
            warnings.warn(caution, MridWarning, stacklevel=3)
        return reading, cautions


def _needed(prior: File | None) -> File:
    if prior is None:
        raise MridError("A change needs two films. Give the prior as well, or use `generate` for a single film.")
    return prior
