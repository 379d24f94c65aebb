"""What may be known about a study besides its film and its latest prior. The paper's model reads none of it."""

from typing import NamedTuple

from mrid.model.config import NetworkConfig


class ClinicalContext(NamedTuple):
    days: float | None = None  # since the latest prior
    earlier: tuple[tuple[str, float | None], ...] = ()  # the films before that, latest first, with the days since each
    prior_report: str | None = None
    indication: str | None = None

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


NO_CONTEXT = ClinicalContext()
