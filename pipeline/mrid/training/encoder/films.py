"""A split's films with their labels, as arrays, and an order that keeps a patient's films together.

Shapes: N films, K findings.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from mrid.images.store import as_pairs
from mrid.model.findings.config import HeadsConfig
from mrid.model.findings.states import SIDES
from mrid.text.vocabulary import DIRECTIONS
from mrid.training.state_table import StateTable

UNLABELED = -1


@dataclass(frozen=True)
class LabeledFilms:
    """Each film comes after its prior. A prior with no report of its own has no labels."""

    image_ids: list[str]
    priors: np.ndarray  # [N] the row of each film's prior, or UNLABELED
    presence: np.ndarray  # [N, K] 0, 1 or UNLABELED
    sides: np.ndarray  # [N, K] an index into SIDES, or UNLABELED
    directions: np.ndarray  # [N, K] an index into DIRECTIONS, or UNLABELED

    @classmethod
    def of(cls, studies: pd.DataFrame, table: StateTable, heads: HeadsConfig) -> Self:
        prior_of = dict(as_pairs(studies["image_id"], studies["prior_image_id"]))
        rows = {film: row for row, film in enumerate(_in_series(prior_of))}
        presence, sides, directions = np.full((3, len(rows), len(heads.findings)), UNLABELED, dtype=np.int8)
        for film, prior in prior_of.items():
            states, row = table.states(film, prior), rows[film]
            presence[row] = [state.present for state in states]
            sides[row] = [SIDES.index(state.side) if state.present and state.side else UNLABELED for state in states]
            directions[row] = [DIRECTIONS.index(state.direction) if state.direction else UNLABELED for state in states]
        priors = np.array([rows.get(prior_of.get(film) or "", UNLABELED) for film in rows], dtype=np.int64)
        return cls(list(rows), priors, presence, sides, directions)

    def __len__(self) -> int:
        return len(self.image_ids)

    def smoothed_presence(self, share: float) -> np.ndarray:
        """[N, K]. Each label is moved by `share` towards its mean over the film's series.

        A report often leaves out a finding that is still there, and the reports around it then know better.
        """
        labels = pd.DataFrame(np.where(self.presence == UNLABELED, np.nan, self.presence))
        in_series = labels.groupby(np.cumsum(self.priors == UNLABELED)).transform("mean")
        return (labels + share * (in_series - labels)).fillna(UNLABELED).to_numpy(np.float32)

    def shuffled_runs(self, random: np.random.Generator, longest: int) -> np.ndarray:
        """Every row once, with neighbours in time kept together, so that one encoding serves two pairs.

        A series is cut into runs of at most `longest` films, so that a batch holds several patients.
        """
        series = np.split(np.arange(len(self)), np.flatnonzero(self.priors == UNLABELED)[1:])
        runs = []
        for rows in series:
            # Cut at another film in each epoch, so that no pair is always parted.
            first = random.integers(1, longest + 1) if len(rows) > longest else len(rows)
            runs += np.split(rows, range(first, len(rows), longest))
        return np.concatenate([runs[index] for index in random.permutation(len(runs))])


def _in_series(prior_of: dict[str, str | None]) -> list[str]:
    """Each first film, followed by all that descend from it."""
    followers: dict[str, list[str]] = {}
    for film, prior in prior_of.items():
        if prior:
            followers.setdefault(prior, []).append(film)
    pending = [film for film in dict.fromkeys([*prior_of, *followers]) if not prior_of.get(film)][::-1]
    ordered = []
    while pending:
        ordered.append(pending.pop())
        pending += followers.get(ordered[-1], [])
    return ordered
