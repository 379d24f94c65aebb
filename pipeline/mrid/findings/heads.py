"""Each finding's presence, side and severity in one film. Its direction is the difference between two severities.

Severity is never labelled: it is learned from the directions that reports state. So swapping two films swaps
improving and worsening exactly, and a film compared with itself has not changed.

Shapes: B films or pairs, K findings, F the backbone's width, G cells along a side of its grid.
"""

from collections.abc import Collection, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from mrid.devices import autocast
from mrid.findings.states import NO_HEADS, HeadsConfig

PRESENCE, LEFT, RIGHT, SEVERITY = range(4)
# These put the weights at a scale that Adam covers in a few hundred steps.
SEVERITY_GAIN, MARGIN_GAIN = 8.0, 10.0
NEVER, SURELY = -30.0, 10.0  # as logits


class FindingHeads(nn.Module):
    can_be_stable: Tensor
    is_ungraded: Tensor

    def __init__(self, config: HeadsConfig, width: int) -> None:
        super().__init__()
        self.config, count = config, len(config.findings)
        self.norm = nn.BatchNorm1d(width, affine=False)
        self.presence = nn.Linear(2 * width, count)
        self.side = nn.Linear(2 * width, count)
        self.severity = nn.Linear(width, count)
        self.stable_margin = nn.Parameter(torch.full((count,), 0.5 / MARGIN_GAIN))
        self.register_buffer("can_be_stable", torch.tensor([name in config.with_stable for name in config.findings]))
        ungraded = torch.tensor([name in config.ungraded for name in config.findings])
        self.register_buffer("is_ungraded", ungraded, persistent=False)
        nn.init.normal_(self.severity.weight, std=0.01)
        nn.init.constant_(self.severity.bias, -2.0)
        nn.init.constant_(self.presence.bias, -1.0)

    def standardize(self, whole: Tensor, grid: Tensor) -> tuple[Tensor, Tensor]:
        """Centre and scale each channel over the cohort, for the heads and for the curriculum alike."""
        tokens = torch.cat([whole[:, :, None], grid.flatten(2)], dim=2).float()
        tokens = self.norm(tokens)
        return tokens[:, :, 0], tokens[:, :, 1:].unflatten(2, grid.shape[2:])

    def forward(self, grid: Tensor) -> Tensor:
        """A standardized grid [B, F, G, G] to scores [B, K, 4]: presence, left and right as logits, and severity."""
        half = (grid.shape[3] + 1) // 2
        with autocast(grid.device, enabled=False):
            # The patient's left is on the film's right.
            left, right = self.side(_pool(grid[..., -half:])), self.side(_pool(grid[..., :half]))
            presence = self.presence(_pool(grid))
            # Halved, so that the log-odds of coming against going are the difference between two films' of presence.
            severity = torch.where(self.is_ungraded, presence / 2, self.severity_maps(grid).mean(dim=(2, 3)))
            return torch.stack([presence, left, right, severity], dim=2)

    def severity_maps(self, grid: Tensor) -> Tensor:
        """[B, K, G, G]. Each is positive, so that severity is an amount of disease summed over the film."""
        return SEVERITY_GAIN * functional.softplus(self.severity(grid.permute(0, 2, 3, 1))).permute(0, 3, 1, 2)

    def presence_logits(self, scores: Tensor) -> Tensor:
        """[B, K]"""
        return self.config.presence_scale * scores[..., PRESENCE]

    def side_logits(self, scores: Tensor) -> Tensor:
        """[B, K, 3] for left, right and bilateral."""
        left, right = scores[..., LEFT], scores[..., RIGHT]
        return torch.stack([left, right, left + right], dim=2)

    def direction_logits(self, current: Tensor, prior: Tensor) -> Tensor:
        """[B, K, 3] for improving, stable and worsening, from two films' scores."""
        growth = current[..., SEVERITY] - prior[..., SEVERITY]
        margin = (MARGIN_GAIN * self.stable_margin + self.config.stable_offset).abs().expand_as(growth)
        logits = self.config.direction_scale * torch.stack([-growth, margin, growth], dim=2)
        logits[..., 1].masked_fill_(~self.can_be_stable, NEVER)
        if self.config.same_within:
            sameness = (SURELY * (1 - growth.abs() / self.config.same_within)).clamp(min=NEVER)
            logits[..., 1] = torch.where(self.can_be_stable, logits[..., 1], sameness)
        return logits


def _pool(grid: Tensor) -> Tensor:
    return torch.cat([grid.mean(dim=(2, 3)), grid.amax(dim=(2, 3))], dim=1) / 2


def joined_heads(known: HeadsConfig, taught: HeadsConfig, findings: Sequence[str]) -> HeadsConfig:
    """What the parent predicts and what the new cohort teaches, as far as it is among the lexicon's `findings`."""

    def listed(*groups: Collection[str]) -> tuple[str, ...]:
        return tuple(name for name in findings if any(name in group for group in groups))

    # A cohort that teaches a direction and never says "stable" trains that answer away.
    still_stable = set(known.with_stable) - set(taught.with_direction)
    # The fitted constants hold only for heads that are not trained again.
    return (NO_HEADS if taught.findings else known).model_copy(
        update={
            "findings": listed(known.findings, taught.findings),
            "with_side": listed(known.with_side, taught.with_side),
            "with_direction": listed(known.with_direction, taught.with_direction),
            "with_stable": listed(still_stable, taught.with_stable),
            "ungraded": listed(set(known.ungraded) - set(taught.with_direction), taught.ungraded),
        }
    )


def not_taught(heads: HeadsConfig, taught: HeadsConfig) -> list[str]:
    """The findings whose presence, side or direction the heads predict without having learned it from `taught`."""
    parts = ("findings", "with_side", "with_direction")
    inherited = {name for part in parts for name in getattr(heads, part) if name not in getattr(taught, part)}
    return [name for name in heads.findings if name in inherited]


@torch.no_grad()
def carry_heads(parent: FindingHeads, config: HeadsConfig) -> FindingHeads:
    """The heads of `config`. Those that the parent lacks start untrained."""
    heads = FindingHeads(config, parent.norm.num_features)
    heads.norm.load_state_dict(parent.norm.state_dict())
    for name, weight in heads.named_parameters():
        copy_by_finding(weight, config.findings, parent.get_parameter(name), parent.config.findings)
    return heads


def copy_by_finding(weight: Tensor, findings: Sequence[str], known: Tensor, known_findings: Sequence[str]) -> None:
    for row, name in enumerate(findings):
        if name in known_findings:
            weight[row] = known[known_findings.index(name)]
