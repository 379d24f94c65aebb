"""Looking up a pair's clinical context in the patient's record. Training and prediction both get it from here."""

import math

import pandas as pd

from mrid.model.config import NetworkConfig
from mrid.model.extensions.clinical_context import NO_CONTEXT, ClinicalContext, Study


class Timeline:
    """`films` is the table of `build_timeline`. It may be empty for a network that reads no context."""

    def __init__(self, films: pd.DataFrame, config: NetworkConfig) -> None:
        self._config = config
        self._time, self._prior, self._text, self._indication = (
            dict(films[["image_id", column]].dropna().itertuples(index=False)) if config.reads_clinical_context else {}
            for column in ("time", "prior_image_id", "text", "indication")
        )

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
