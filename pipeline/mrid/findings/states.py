"""A finding's state, which is all that a report should say of it, and the findings that the heads predict."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import BaseModel, ConfigDict

from mrid.files import read_json
from mrid.text.labels import BILATERAL, LEFT, NEGATIVE, RIGHT, ReportLabels
from mrid.text.vocabulary import NO_FINDING

SIDES = (LEFT, RIGHT, BILATERAL)
# As in CheXpert, a device alone leaves a film normal.
NOT_A_DISEASE = (NO_FINDING, "support_devices")

LIKELY = 0.5
HEADS_CONFIG = "heads.json"


class FindingState(NamedTuple):
    finding: str
    present: bool = False
    side: str | None = None
    direction: str | None = None
    in_prior: bool = False
    # In place of `direction`, when the decoder is asked which way the finding went.
    direction_probabilities: tuple[float, ...] | None = None

    @property
    def is_reported(self) -> bool:
        return self.present or self.direction is not None


def stated_states(labels: ReportLabels) -> dict[str, FindingState]:
    """The findings that a report asserts or says have changed. Uncertain counts as present, as in clinical F1."""
    present = [finding for finding, status in labels.findings.items() if status != NEGATIVE]
    states = {}
    for finding in dict.fromkeys([*present, *(change.finding for change in labels.changes)]):
        changes = [change for change in labels.changes if change.finding == finding]
        directions = {change.direction for change in changes}
        side = labels.sides.get(finding) or _one_side(change.side for change in changes)
        # A finding that is better on one side and worse on the other has no one direction.
        direction = directions.pop() if len(directions) == 1 else None
        states[finding] = FindingState(finding, finding in present, side, direction)
    return states


def _one_side(sides: Iterable[str | None]) -> str | None:
    named = set(sides) - {None}
    return BILATERAL if len(named) > 1 else next(iter(named), None)


class HeadsConfig(BaseModel):
    """What the heads predict. That depends on what the training reports say often enough to learn from."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    findings: tuple[str, ...]
    with_side: tuple[str, ...]
    with_direction: tuple[str, ...]
    with_stable: tuple[str, ...]  # labels that only say what came or went cannot teach what unchanged looks like
    # Their labels never grade a finding that stays, so their severity is their presence.
    ungraded: tuple[str, ...] = ()

    # Fitted on the validation split.
    presence_scale: float = 1.0
    direction_scale: float = 1.0
    stable_offset: float = 0.0
    threshold: float = 0.5
    # Each finding's own operating point. One with too few validation cases goes by `threshold`.
    thresholds: dict[str, float] = {}
    # For a finding that is never labelled stable: the difference in severity below which it has not changed.
    same_within: float = 0.0

    def threshold_of(self, finding: str) -> float:
        return self.thresholds.get(finding, self.threshold)

    @classmethod
    def read(cls, encoder_folder: Path) -> Self | None:
        """None if that encoder has no heads."""
        file = encoder_folder / HEADS_CONFIG
        return cls.model_validate(read_json(file)) if file.is_file() else None


NO_HEADS = HeadsConfig(findings=(), with_side=(), with_direction=(), with_stable=())
