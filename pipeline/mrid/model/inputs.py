"""A study as the network takes it. The paper's model reads its two films, and none of its clinical context."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from mrid.findings.states import FindingState
from mrid.model.config import NetworkConfig
from mrid.workspace import Workspace


class ClinicalContext(NamedTuple):
    days: float | None = None  # since the latest prior
    earlier: tuple[tuple[str, float | None], ...] = ()  # the films before that, latest first, with the days since each
    prior_report: str | None = None
    indication: str | None = None
    states: tuple[FindingState, ...] = ()  # from the reference in training, and from the heads at prediction

    @property
    def has_record(self) -> bool:
        return self._replace(states=()) != NO_CONTEXT

    def read_by(self, config: NetworkConfig) -> "ClinicalContext":
        """Only the parts that this network reads."""
        known = self._replace(
            earlier=self.earlier[: config.priors - 1],
            prior_report=self.prior_report if config.prior_report else None,
            indication=self.indication if config.indication else None,
        )
        return known if config.intervals else known.undated()

    def undated(self) -> "ClinicalContext":
        return self._replace(days=None, earlier=tuple((film, None) for film, _ in self.earlier))

    def for_other_films(self) -> "ClinicalContext":
        """For a control, whose films are not the ones that the patient's history belongs to."""
        return ClinicalContext(days=self.days, indication=self.indication)

    def with_dropout(self, rate: float, random: np.random.Generator) -> "ClinicalContext":
        """Each part of the record may be missing at prediction, so training hides each with this chance."""
        dates, earlier, report, indication = random.random(4) < rate
        kept = self._replace(
            earlier=self.earlier[: random.integers(len(self.earlier)) if earlier and self.earlier else None],
            prior_report=None if report else self.prior_report,
            indication=None if indication else self.indication,
        )
        return kept.undated() if dates else kept


NO_CONTEXT = ClinicalContext()


class Study(NamedTuple):
    image_id: str
    prior_image_id: str | None = None
    context: ClinicalContext = NO_CONTEXT

    def with_states(self, states: tuple[FindingState, ...]) -> "Study":
        return self._replace(context=self.context._replace(states=states))


class FilmOrder(NamedTuple):
    """A batch's films as the network takes them: the current ones, then the priors, then any earlier ones."""

    image_ids: list[str]
    owners: list[int]  # the study that each belongs to
    paired: list[int]  # the studies that have a prior

    @classmethod
    def of(cls, studies: Sequence[Study]) -> "FilmOrder":
        current = [(study.image_id, row) for row, study in enumerate(studies)]
        priors = [(study.prior_image_id, row) for row, study in enumerate(studies) if study.prior_image_id is not None]
        earlier = [(film, row) for _, row in priors for film, _ in studies[row].context.earlier]
        films = current + priors + earlier
        return cls([film for film, _ in films], [row for _, row in films], [row for _, row in priors])


class Timeline:
    """A pair's clinical context, from the patient's record. Training and prediction both get it from here.

    `films` is the table of `build_timeline`. It may be empty for a network that reads no context.
    """

    def __init__(self, films: pd.DataFrame, config: NetworkConfig) -> None:
        self._config = config
        self._time, self._prior, self._text, self._indication = (
            dict(films[["image_id", column]].dropna().itertuples(index=False)) if config.reads_clinical_context else {}
            for column in ("time", "prior_image_id", "text", "indication")
        )

    @classmethod
    def read(cls, workspace: Workspace, config: NetworkConfig) -> Self:
        return cls(pd.read_parquet(workspace.timeline), config)

    def context(self, image_id: str, prior_image_id: str | None) -> ClinicalContext:
        known = NO_CONTEXT._replace(indication=self._indication.get(image_id))
        if prior_image_id is None:
            return known.read_by(self._config)
        earlier: list[tuple[str, float | None]] = []
        film = prior_image_id
        while len(earlier) < self._config.priors - 1 and (film := self._prior.get(film, "")):
            earlier.append((film, self._days(image_id, film)))
        # Some datasets give a patient's one note to each of their films. As context, it would be the answer.
        report = self._text.get(prior_image_id)
        report = None if report == self._text.get(image_id) else report
        known = known._replace(days=self._days(image_id, prior_image_id), earlier=tuple(earlier), prior_report=report)
        return known.read_by(self._config)

    def study(self, image_id: str, prior_image_id: str | None) -> Study:
        return Study(image_id, prior_image_id, self.context(image_id, prior_image_id))

    def reversed_context(self, image_id: str, prior_image_id: str) -> ClinicalContext:
        """The interval alone. A reversed report is made of both studies' reports, so neither may be its context."""
        return ClinicalContext(days=self._days(image_id, prior_image_id)).read_by(self._config)

    def _days(self, one: str, other: str) -> float | None:
        days = abs(self._time.get(one, math.nan) - self._time.get(other, math.nan))
        return None if math.isnan(days) else days
