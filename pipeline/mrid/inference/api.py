"""The Python API. An image is a path, an open file, a PIL image or an array, and is prepared as in training."""

import warnings
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch

from mrid.errors import MridError
from mrid.held import ImageInput, TableInput, as_image, as_table, wrong_type
from mrid.inference.cautions import CUT_SHORT, MridWarning, model_cautions, require_true_priors
from mrid.inference.loading import load_predictor
from mrid.inference.prediction import Examination, Prediction, Progression
from mrid.inference.predictor import Predictor
from mrid.inference.priors import Date, Prior, Priors, arrange, unread
from mrid.params.schema import DateOrder

if TYPE_CHECKING:
    from mrid.inference.explanation import Explanation


def load(
    source: str | PathLike[str] | None = None,
    *,
    device: str = "auto",
    revision: str | None = None,
    allow_unfamiliar: bool = False,
) -> "Model":
    """Open a bundle's folder, `starter`, or a Hugging Face id at `revision`. None of its code is run or unpickled.

    The default is `models/final`, or `starter` where there is none.
    `allow_unfamiliar` answers for films that are unlike the model's training films, with a caution.
    """
    if not isinstance(source, str | PathLike | None):
        raise wrong_type("source", source, "a folder or a Hugging Face id")
    return Model(load_predictor(source, device, revision, allow_unfamiliar))


class Model:
    """Bad input raises `MridError`, and a limit of an answer is a `MridWarning`. Use one thread at a time."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor

    def predict(
        self, image: ImageInput, prior: Priors = None, *, date: Date | None = None, indication: str | None = None
    ) -> Prediction:
        """`generate` and, with a prior, `classify`, encoding the films once.

        `prior` is a file, a `Prior` with its date and report, or a list of those. `date` is the current film's.
        """
        examined, cautions = self._read(image, prior, date, indication)
        return replace(examined.prediction, cautions=cautions + _warn_if_cut(examined))

    def generate(
        self, image: ImageInput, prior: Priors = None, *, date: Date | None = None, indication: str | None = None
    ) -> str:
        """The report."""
        examined, _ = self._read(image, prior, date, indication)
        _warn_if_cut(examined)
        return examined.report

    def classify(
        self, image: ImageInput, prior: Priors, *, date: Date | None = None, indication: str | None = None
    ) -> Progression:
        """Finding to direction to probability, supposing that the finding is in either film."""
        return self._read(image, _needed(prior), date, indication)[0].progression

    def embed(self, image: ImageInput, prior: ImageInput | None = None) -> np.ndarray:
        """A unit vector for the film or the pair, in the space that it shares with `embed_text`."""
        with torch.no_grad():
            return self._predictor.embed_images(self._read(image, prior)[0].compared)[0]

    def embed_text(self, text: str) -> np.ndarray:
        """A unit vector for a report or a sentence."""
        if not isinstance(text, str):
            raise wrong_type("text", text, "a report or a sentence")
        return self._predictor.embed_texts([text])[0]

    def explain(self, image: ImageInput, prior: ImageInput) -> "Explanation":
        """Heat maps, and the prediction with the pair reversed, occluded, shifted, rotated and brightened."""
        from mrid.inference.explanation import explain_pair  # with SciPy and Matplotlib

        if isinstance(prior, list | tuple | Prior):
            raise wrong_type("prior", prior, "one film")
        return explain_pair(*self._read(image, _needed(prior)))

    def predict_manifest(self, path: TableInput, *, date_order: DateOrder | None = None) -> pd.DataFrame:
        """One row for each study, predicted with its prior, in batches.

        The image paths in a DataFrame or an open file start from the working folder.
        """
        from mrid.inference.manifest import predict_studies

        table, notes = predict_studies(self._predictor, as_table(path, "manifest"), date_order)
        for note in notes:
            warnings.warn(note, MridWarning, stacklevel=2)
        return table

    def _read(
        self, image: ImageInput, prior: Priors, date: Date | None = None, indication: str | None = None
    ) -> tuple[Examination, list[str]]:
        predictor, (priors, context) = self._predictor, arrange(prior, date, indication)
        current = as_image(image, "image")
        require_true_priors(predictor.bundle, [current, *priors])
        examined = Examination.of_files(predictor, [current, *priors], context)
        cautions = [
            *model_cautions(predictor.bundle.record),
            *examined.doubts,
            *unread(context, predictor.network.config),
        ]
        for caution in cautions:
            warnings.warn(caution, MridWarning, stacklevel=3)
        return examined, cautions


def _warn_if_cut(examined: Examination) -> list[str]:
    if examined.written.truncated:
        warnings.warn(CUT_SHORT, MridWarning, stacklevel=3)
    return [CUT_SHORT] * examined.written.truncated


def _needed(prior: Priors) -> Priors:
    if prior is None or (isinstance(prior, list | tuple) and not prior):
        raise MridError("A change needs two films. Give the prior as well, or use `generate` for a single film.")
    return prior
