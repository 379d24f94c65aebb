"""A study as the network takes it. The paper's model reads its two films, and none of its clinical context."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mrid.model.config import NetworkConfig
from mrid.model.findings.states import FindingState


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
