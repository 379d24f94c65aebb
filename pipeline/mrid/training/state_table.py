"""The findings' states that the reference reports give, looked up by a study's films."""

from collections import defaultdict
from functools import cache

import pandas as pd

from mrid.images.store import Pair
from mrid.model.findings.config import HeadsConfig
from mrid.model.findings.states import FindingState

COLUMNS = ["image_id", "prior_image_id", "finding", "present", "side", "direction", "in_prior"]


class StateTable:
    """It keeps only what `heads` can predict, so that the decoder trains on the states that it will be given."""

    def __init__(self, table: pd.DataFrame, heads: HeadsConfig) -> None:
        shared = cache(FindingState)  # a few hundred distinct states, in millions of rows
        self._absent = {name: shared(name) for name in heads.findings}
        self._stated: dict[Pair, dict[str, FindingState]] = defaultdict(dict)
        rows = table.loc[table["finding"].isin(heads.findings), COLUMNS].astype(object)
        for film, prior, name, present, side, direction, in_prior in rows.where(rows.notna(), None).to_numpy():
            direction = direction if name in heads.with_direction else None
            side = side if name in heads.with_side and (present or direction) else None
            self._stated[film, prior][name] = shared(name, present, side, direction, in_prior)

    def states(self, image_id: str, prior_image_id: str | None) -> tuple[FindingState, ...]:
        return tuple((self._absent | self._stated.get((image_id, prior_image_id), {})).values())
