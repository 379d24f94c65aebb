"""The findings' states that the labeler reads in the reports, and which heads those can teach."""

from collections import defaultdict
from collections.abc import Container, Mapping
from functools import cache

import pandas as pd

from mrid.errors import MridError
from mrid.files import read_json
from mrid.findings.states import NO_HEADS, NOT_A_DISEASE, FindingState, HeadsConfig, stated_states
from mrid.images.store import Pair, as_pairs
from mrid.text.labeler import RuleLabeler
from mrid.text.labels import LEFT, RIGHT
from mrid.workspace import Workspace

COLUMNS = ["image_id", "prior_image_id", "finding", "present", "side", "direction", "in_prior"]

MIN_EXAMPLES = 5  # of an answer, for a head to learn it

States = dict[str, FindingState]


class StateTable:
    """The reference reports' states, by a study's films.

    It keeps only what `heads` can predict, so that the decoder trains on the states that it will be given.
    """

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


def read_states(texts: pd.DataFrame, labeler: RuleLabeler) -> dict[str, States]:
    """Each `image_id`'s states, from its `text`."""
    labels = labeler.label_many(texts["text"])
    return {film: stated_states(one) for film, one in zip(texts["image_id"], labels, strict=True)}


def state_table(
    studies: pd.DataFrame, stated: Mapping[str, States], of_priors: Mapping[str, States], copied: Container[str] = ()
) -> pd.DataFrame:
    """One row for each finding that is in either film of a study.

    A film has no directions without a prior, nor if it is among those whose report was `copied` from the prior's.
    """
    rows = []
    for film, prior in as_pairs(studies["image_id"], studies["prior_image_id"]):
        before = [name for name, state in of_priors.get(prior or "", {}).items() if state.present]
        for name in dict.fromkeys([*stated[film], *before]):
            state = stated[film].get(name, FindingState(name))
            direction = state.direction if prior and film not in copied else None
            in_prior = name in before or direction in ("improving", "stable")
            rows.append((film, prior, name, state.present, state.side, direction, in_prior))
    return pd.DataFrame(rows, columns=COLUMNS)


def choose_heads(
    training: pd.DataFrame, studies: int, findings: tuple[str, ...], least: int = MIN_EXAMPLES
) -> HeadsConfig:
    """From the `state_table` of that many training studies."""

    def common(rows: pd.DataFrame, column: str) -> dict[str, set[str]]:
        counts = rows.value_counts(["finding", column])
        enough = counts.index[counts >= least]
        return {name: {value for finding, value in enough if finding == name} for name in findings}

    present = training[training["present"].astype(bool)]
    positives = present["finding"].value_counts()
    learned = tuple(name for name in findings if positives.get(name, 0) >= least)
    if set(learned) <= set(NOT_A_DISEASE):
        raise MridError(
            f"The {studies:,} training reports give too few labels to train the image encoder on: the labeler reads no "
            f"finding as present in {least} of them. To train on the text alone, "
            "set findings.enabled to false in params.yaml. `mrid label` shows what the labeler reads."
        )
    sides, directions = common(present, "side"), common(training, "direction")
    with_direction = tuple(name for name in learned if len(directions[name]) > 1)
    graded = common(present[present["in_prior"].astype(bool)], "direction")
    return HeadsConfig(
        findings=learned,
        with_side=tuple(name for name in learned if {LEFT, RIGHT} <= sides[name]),
        with_direction=with_direction,
        with_stable=tuple(name for name in with_direction if "stable" in directions[name]),
        ungraded=tuple(name for name in with_direction if not graded[name]),
    )


def taught_heads(workspace: Workspace) -> HeadsConfig:
    """What the project's own labels teach the heads."""
    return HeadsConfig(**config) if (config := read_json(workspace.heads)) else NO_HEADS
