"""Starting weights with which Enc_d already computes "this patch, minus the same patch of the prior".

A small model otherwise spends its first thousand steps finding that alignment. Only starting values change: the
architecture is the paper's, and every weight set here is trained afterwards.

Shapes: N image tokens, F the frozen encoder's width, D width, R directions for places, K principal components.
"""

from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from mrid.errors import MridError
from mrid.model.network import Network

# How much more a patch attends to its own place than to an unrelated one, in logits.
SAME_PLACE_LOGIT = 8.0


class FeatureStatistics(NamedTuple):
    mean: Tensor  # [N, F] what an average film looks like at each place
    covariance: Tensor  # [F, F] of what is left

    @classmethod
    def of(cls, features: Tensor) -> Self:
        mean = features.float().mean(dim=0)
        deviations = (features - mean).flatten(0, 1)
        return cls(mean, deviations.T @ deviations / len(deviations))


@torch.no_grad()
def start_as_difference(network: Network, statistics: FeatureStatistics) -> None:
    """Split the width in three: places, the current film's features, and a copy from which the prior is subtracted."""
    config = network.config
    head_width = config.width // config.heads
    places = network.dual.places
    _, strengths, directions = torch.linalg.svd(places - places.mean(dim=0))
    place_rank = min(int((strengths > 0.02 * strengths[0]).sum()), head_width)
    components = min((config.width - place_rank) // 2, config.image_width)
    if not components:
        raise MridError("model.difference_start needs a wider model. Raise model.width or model.heads.")
    kept, subtracted = directions[place_rank : place_rank + 2 * components].chunk(2)  # each [K, D]

    variances, axes = torch.linalg.eigh(statistics.covariance)
    variances, axes = variances.flip(0)[:components], axes.flip(1)[:, :components]
    whiten = axes.T / variances.clamp_min(1e-4 * variances[0] + 1e-12).sqrt()[:, None]  # [K, F]
    network.feature_mean.copy_(statistics.mean)
    _set(network.joiner, (kept + subtracted).T @ whiten)

    # Every head matches places alone, so that a lesion cannot hide by attending to something like itself.
    locate = directions[:place_rank] / strengths[:place_rank, None].sqrt()  # [R, D]
    located = (places - places.mean(dim=0)) @ locate.T
    locate = locate * (SAME_PLACE_LOGIT * head_width**0.5 / located[1:].square().sum(dim=1).mean()).sqrt()
    match = nn.functional.pad(locate, (0, 0, 0, head_width - place_rank)).repeat(config.heads, 1)
    centre = -match @ places.mean(dim=0)

    first = network.dual.each_layer()[0].to_prior
    _set(first.query, match, centre)
    _set(first.key_value, torch.cat([match, torch.eye(config.width)]), nn.functional.pad(centre, (0, config.width)))
    _set(first.output, -subtracted.T @ subtracted)


def _set(linear: nn.Module, weight: Tensor, bias: Tensor | None = None) -> None:
    linear.load_state_dict({"weight": weight, "bias": torch.zeros(len(weight)) if bias is None else bias})
