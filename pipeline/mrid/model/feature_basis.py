"""A fixed linear map from the frozen encoder's features to the few directions that a small model can learn from.

The paper's encoder was pretrained on reports. A general one spends most of its variance on pose and anatomy, so this
finds, without labels or text, the directions in which a patient's films differ more than two views of one film do.

Shapes: B films, N image tokens, F the frozen encoder's width, C principal components, R regions and the global token.
"""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from mrid.devices import autocast

PRINCIPAL_COMPONENTS = 96
REGIONS_PER_SIDE = 4
# Added to the covariance of pose, as a share of its mean variance: it has far fewer samples than entries.
SHRINKAGE = 0.03


class FeatureBasis(nn.Module):
    """Each token becomes its own first `local` principal components and the whole film's `change` components."""

    mean: Tensor
    whiten: Tensor
    summarise: Tensor

    def __init__(self, tokens: int, width: int, local: int, change: int) -> None:
        super().__init__()
        self.local, self.side = local, min(math.isqrt(tokens - 1), REGIONS_PER_SIDE)
        principal = min(max(PRINCIPAL_COMPONENTS, local), width)
        self.register_buffer("mean", torch.zeros(tokens, width))
        self.register_buffer("whiten", torch.zeros(width, principal))
        self.register_buffer("summarise", torch.zeros((self.side**2 + 1) * principal, change))

    def forward(self, features: Tensor) -> Tensor:
        """[B, N, F] to [B, N, local + change]. Not under autocast: the change components are small differences."""
        with autocast(features.device, enabled=False):
            whitened = self._whitened(features)
            summary = self._regions(whitened) @ self.summarise
        return torch.cat([whitened[:, :, : self.local], summary[:, None].expand(-1, features.shape[1], -1)], dim=2)

    def fit_components(self, features: Tensor) -> None:
        """What an average film looks like at each place, and the principal components of what is left."""
        self.mean.copy_(features.float().mean(dim=0))
        variances, axes = _principal((features - self.mean).flatten(0, 1), self.whiten.shape[1])
        self.whiten.copy_(axes / (variances + 1e-4 * variances[0] + 1e-12).sqrt())

    def fit_changes(self, two_views: Iterable[Tensor], pairs: Tensor) -> None:
        """`two_views` gives batches [B, 2, N, F], and `pairs` [P, 2] the films of one patient by their place in those.

        With no pairs, the directions are those in which films differ from the average one.
        """
        batches = [self._regions(self._whitened(batch.flatten(0, 1))).unflatten(0, (-1, 2)) for batch in two_views]
        films = torch.cat(batches).double()  # [B, 2, R * C]
        moved = films[:, 0] - films[:, 1]
        pose = moved.T @ moved / len(moved)
        pose.diagonal().add_(SHRINKAGE * pose.diagonal().mean() + 1e-6)
        discount = torch.linalg.inv(torch.linalg.cholesky(pose)).T
        changes = films[pairs[:, 0]] - films[pairs[:, 1]] if len(pairs) else films
        directions = discount @ _principal(changes.flatten(0, 1) @ discount, self.summarise.shape[1])[1]
        spread = (films.flatten(0, 1) @ directions).square().mean(dim=0).sqrt()
        self.summarise.copy_(directions / (spread + 1e-3 * spread.sum() / max(len(spread), 1) + 1e-12))

    def _whitened(self, features: Tensor) -> Tensor:
        return (features.to(self.mean.dtype) - self.mean) @ self.whiten

    def _regions(self, whitened: Tensor) -> Tensor:
        """[B, N, C] to [B, R * C]."""
        patches = whitened[:, 1:].transpose(1, 2).unflatten(2, (math.isqrt(whitened.shape[1] - 1), -1))
        return torch.cat([whitened[:, 0], functional.adaptive_avg_pool2d(patches, self.side).flatten(1)], dim=1)


def _principal(rows: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The largest second moments of `rows`, falling, and their axes as columns."""
    variances, axes = torch.linalg.eigh(rows.T @ rows / len(rows))
    return variances.flip(0)[:count].clamp_min(0), axes.flip(1)[:, :count]
