"""From the heads' scores to probabilities, and from those to the states that a report must keep."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import torch

from mrid.findings.heads import SEVERITY, FindingHeads
from mrid.findings.states import NOT_A_DISEASE, SIDES, FindingState, HeadsConfig
from mrid.model.image_encoder import Encoded
from mrid.model.inputs import Study
from mrid.text.vocabulary import DIRECTIONS, NO_FINDING

# A side that is less likely than this is left unsaid.
SIDE_THRESHOLD = 0.5


@dataclass(frozen=True)
class PredictedFindings:
    """One study's. `directions` is empty without a prior, and supposes that the finding is in either film."""

    presence: dict[str, float]
    directions: dict[str, tuple[float, ...]]
    states: tuple[FindingState, ...]
    # In units of the model's own. Only differences between a patient's films mean anything.
    severity: dict[str, float] = field(default_factory=dict)

    @property
    def changes(self) -> dict[str, tuple[float, ...]]:
        """`directions`, for just the findings that are in either film."""
        seen = {state.finding for state in self.states if state.present or state.in_prior}
        return {finding: ways for finding, ways in self.directions.items() if finding in seen}

    def supposing_change(self) -> tuple[FindingState, ...]:
        """The states for asking the decoder each finding's direction, whether or not it was seen."""
        return tuple(one._replace(direction_probabilities=self.directions.get(one.finding)) for one in self.states)


NOT_PREDICTED = PredictedFindings({}, {}, ())


@torch.no_grad()
def predict_findings(
    heads: FindingHeads | None, studies: Sequence[Study], films: Mapping[str, Encoded]
) -> list[PredictedFindings]:
    if heads is None:
        return [NOT_PREDICTED] * len(studies)

    def scores_of(image_ids: Sequence[str]) -> torch.Tensor:
        return torch.stack([scores for name in image_ids if (scores := films[name].scores) is not None])

    config, priors = heads.config, [study.prior_image_id for study in studies]
    now = scores_of([study.image_id for study in studies])
    before = scores_of([study.prior_image_id or study.image_id for study in studies])
    presence, prior_presence = (heads.presence_logits(scores).sigmoid().tolist() for scores in (now, before))
    sides, prior_sides = (heads.side_logits(scores).softmax(dim=2).tolist() for scores in (now, before))
    directions = heads.direction_logits(now, before).softmax(dim=2).tolist()
    severities = now[..., SEVERITY].tolist()

    predicted = []
    for row, prior in enumerate(priors):
        compared = config.with_direction if prior is not None else ()
        ways = {name: tuple(directions[row][k]) for k, name in enumerate(config.findings) if name in compared}
        states = []
        for k, name in enumerate(config.findings):
            present = presence[row][k] >= config.threshold_of(name)
            in_prior = prior is not None and prior_presence[row][k] >= config.threshold_of(name)
            side = (sides if present else prior_sides)[row][k]
            states.append(_decide(config, FindingState(name, present, in_prior=in_prior), side, ways.get(name)))
        probabilities = dict(zip(config.findings, presence[row], strict=True))
        severity = {name: severities[row][config.findings.index(name)] for name in config.with_direction}
        predicted.append(PredictedFindings(probabilities, ways, _normal_only_if_nothing_else(states), severity))
    return predicted


def _decide(
    config: HeadsConfig, seen: FindingState, sides: Sequence[float], ways: Sequence[float] | None
) -> FindingState:
    """Add a direction if the finding is in either film, and a side if anything is said of it."""
    direction = DIRECTIONS[ways.index(max(ways))] if ways and (seen.present or seen.in_prior) else None
    stayed = seen.present and seen.in_prior
    if (not seen.present and direction != "improving") or (not stayed and seen.present and direction == "improving"):
        direction = None  # the severities disagree with what came or went
    if stayed and seen.finding not in config.with_stable and direction != "stable":
        direction = None  # such labels never graded a finding that stays
    state = seen._replace(direction=direction, in_prior=seen.in_prior or direction == "stable")
    if state.is_reported and seen.finding in config.with_side and max(sides) >= SIDE_THRESHOLD:
        return state._replace(side=SIDES[sides.index(max(sides))])
    return state


def _normal_only_if_nothing_else(states: Sequence[FindingState]) -> tuple[FindingState, ...]:
    diseased = any(state.present and state.finding not in NOT_A_DISEASE for state in states)
    return tuple(one._replace(present=False) if diseased and one.finding == NO_FINDING else one for one in states)
