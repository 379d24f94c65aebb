"""One study at a time: its films, and what the model makes of them.

Shapes: S the packed size, N image tokens, F the frozen encoder's width, D width.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from torch import Tensor

from mrid.images.reader import read_image
from mrid.inference.predictor import Predictor
from mrid.model.extensions.clinical_context import NO_CONTEXT, ClinicalContext
from mrid.text.vocabulary import DIRECTIONS

Progression = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Prediction:
    """`progression` maps finding to direction to probability, and is empty without a prior."""

    report: str
    progression: Progression


def read_film(path: Path, predictor: Predictor, size: int | None = None) -> np.ndarray:
    """The film as the model's training films were prepared, at their size unless another is given."""
    bundle = predictor.bundle
    return read_image(
        path, size or bundle.images.size, equalize_all=False, chest_only=bundle.vocabulary.is_frontal_chest
    )


@dataclass(frozen=True, eq=False)
class Reading:
    """Each step runs when it is first asked for, and once."""

    predictor: Predictor
    films: np.ndarray  # uint8 [films, S, S]: the current film, its prior, then the background's earlier ones
    background: ClinicalContext = NO_CONTEXT

    @classmethod
    def of_files(
        cls, predictor: Predictor, image: Path, prior: Path | None, background: ClinicalContext = NO_CONTEXT
    ) -> Self:
        """The `background` names its earlier films by their paths."""
        files = [image, prior, *(Path(file) for file, _ in background.earlier)]
        return cls(predictor, np.stack([read_film(path, predictor) for path in files if path]), background)

    @property
    def has_prior(self) -> bool:
        return len(self.films) > 1

    @cached_property
    def features(self) -> Tensor:
        """[films, N, F]"""
        return self.predictor.encode(self.films)

    @cached_property
    def visual(self) -> Tensor:
        """[1, N, D]"""
        prior = self.features[1] if self.has_prior else None
        earlier = {name: film for (name, _), film in zip(self.background.earlier, self.features[2:], strict=True)}
        return self.predictor.encode_images([self.features[0]], [prior], [self.background], earlier)

    @cached_property
    def report(self) -> str:
        return self.predictor.generate(self.visual)[0]

    @cached_property
    def progression(self) -> Progression:
        if not self.has_prior:
            return {}
        rows = zip(self.predictor.prompts.findings, self.predictor.classify(self.visual)[0].tolist(), strict=True)
        return {finding: dict(zip(DIRECTIONS, row, strict=True)) for finding, row in rows}

    @property
    def prediction(self) -> Prediction:
        return Prediction(self.report, self.progression)
