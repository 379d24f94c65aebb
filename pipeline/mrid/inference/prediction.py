"""One study at a time: its films, and what the model makes of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import torch

from mrid.errors import MridError
from mrid.files import Readable
from mrid.findings.decision import PredictedFindings
from mrid.images.decode import read_image
from mrid.images.transforms import augment, center_crop
from mrid.inference.cautions import CUT_SHORT, other_ways, unfamiliar
from mrid.inference.drafts import Report
from mrid.inference.predictor import ComparedStudies, Predictor
from mrid.model.image_encoder import Encoded
from mrid.model.inputs import NO_CONTEXT, ClinicalContext, Study
from mrid.text.vocabulary import DIRECTIONS

# Finding to direction to probability.
Progression = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Prediction:
    report: str
    # For each of the progression task's findings, supposing that it is in either film. It agrees with `directions`.
    progression: Progression
    # The probability that each finding is on the current film. A model without finding heads has none.
    findings: dict[str, float]
    # The heads', for just the findings that they see in either film.
    directions: Progression
    # What limits this answer.
    cautions: list[str] = field(default_factory=list)
    # The probability from which each finding is reported.
    thresholds: dict[str, float] = field(default_factory=dict)

    @property
    def changes(self) -> Progression:
        """The directions that a reader is shown. A model without heads cannot tell which findings are there."""
        return self.directions if self.findings else self.progression

    def table(self) -> Progression:
        """Each finding's chance of being `present`, its `threshold`, and its directions if it was seen."""
        if not self.findings:
            return self.progression
        return {
            name: {"present": chance, "threshold": self.thresholds[name]} | self.directions.get(name, {})
            for name, chance in self.findings.items()
        }

    def __str__(self) -> str:
        lines, table = [self.report], self.table()
        if table:
            title = "Finding" if self.findings else "If in either film"
            width, columns = max(map(len, [title, *table])) + 1, max(table.values(), key=len)
            lines += ["", title.ljust(width) + "".join(f"{column:>11}" for column in columns)]
            for name, row in table.items():
                lines.append(name.ljust(width) + "".join(f"{one:>11.2f}" for one in row.values()))
        return "\n".join(lines)

    def __repr__(self) -> str:
        """For a notebook or a prompt."""
        return "\n\n".join([str(self), *(f"Caution: {caution}" for caution in self.cautions)])


def read_film(path: Readable, predictor: Predictor, size: int | None = None) -> np.ndarray:
    """The film as the model's training films were prepared, at their size unless another is given."""
    images, chest_only = predictor.bundle.images, predictor.bundle.vocabulary.is_frontal_chest
    return read_image(path, size or images.size, equalize_all=images.equalize_all, chest_only=chest_only)


@dataclass(frozen=True, eq=False)
class Examination:
    """Each step runs when it is first asked for, and once."""

    predictor: Predictor
    films: np.ndarray  # uint8 [films, size, size]: the current film, its prior, then the context's earlier ones
    context: ClinicalContext = NO_CONTEXT
    doubts: tuple[str, ...] = ()  # about films that are unlike the training films

    @classmethod
    def of_files(cls, predictor: Predictor, files: Sequence[Readable], context: ClinicalContext = NO_CONTEXT) -> Self:
        """The current film first. One that is unlike the training films is refused, unless the predictor allows it."""
        films = np.stack([read_film(file, predictor) for file in files])
        roles = ["current film", *["prior"] * (len(files) - 1)]
        found = (unfamiliar(film, predictor.bundle, role) for film, role in zip(films, roles, strict=True))
        if (doubts := tuple(dict.fromkeys(filter(None, found)))) and not predictor.allows_unfamiliar:
            raise MridError(f"{doubts[0]} {other_ways(predictor.bundle.record)}")
        return cls(predictor, films, context, doubts)

    @property
    def has_prior(self) -> bool:
        return len(self.films) > 1

    @property
    def crops(self) -> torch.Tensor:
        """The films as the image encoder takes them."""
        images, device = self.predictor.bundle.images, self.predictor.device
        centred = torch.tensor(np.tile(center_crop(images), (len(self.films), 1)), device=device)
        return augment(torch.tensor(self.films, device=device), centred, images.crop)

    @cached_property
    def encoded(self) -> list[Encoded]:
        return self.predictor.encode(self.films)

    @cached_property
    def compared(self) -> ComparedStudies:
        names = ["current", "prior", *(name for name, _ in self.context.earlier)]
        study = Study("current", "prior" if self.has_prior else None, self.context)
        return self.predictor.compare([study], dict(zip(names, self.encoded, strict=False)))

    @property
    def findings(self) -> PredictedFindings:
        return self.compared.findings[0]

    @cached_property
    def written(self) -> Report:
        return self.predictor.generate(self.compared)[0]

    @property
    def report(self) -> str:
        return self.written.text

    @property
    def cautions(self) -> list[str]:
        return [*self.doubts, *[CUT_SHORT] * self.written.truncated]

    @cached_property
    def progression(self) -> Progression:
        if not self.has_prior:
            return {}
        return _named(self.predictor.progression(self.compared)[0])

    @property
    def prediction(self) -> Prediction:
        heads, presence = self.predictor.encoder.heads, self.findings.presence
        thresholds = {name: heads.config.threshold_of(name) for name in presence} if heads else {}
        directions = _named(self.findings.changes)
        return Prediction(self.report, self.progression, presence, directions, self.cautions, thresholds)


def _named(directions: Mapping[str, Sequence[float]]) -> Progression:
    return {finding: dict(zip(DIRECTIONS, ways, strict=True)) for finding, ways in directions.items()}
