"""A fixed linear map on the backbone's output, which some bundles of format 1 were trained behind.

Shapes: B films, N image tokens, F the backbone's width, C whitened components, R regions and the global token.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from mrid.devices import autocast
from mrid.model.config import AdapterConfig


class FeatureAdapter(nn.Module):
    """Each token becomes its own first `local` components, followed by `shared` ones of the whole film."""

    mean: Tensor
    whiten: Tensor
    summarize: Tensor

    def __init__(self, config: AdapterConfig, tokens: int, width: int) -> None:
        super().__init__()
        self.config = config
        self.register_buffer("mean", torch.zeros(tokens, width))
        self.register_buffer("whiten", torch.zeros(width, config.components))
        self.register_buffer("summarize", torch.zeros((config.regions**2 + 1) * config.components, config.shared))

    def forward(self, features: Tensor) -> Tensor:
        """[B, N, F] to [B, N, local + shared]. In fp32, since the shared components are small differences."""
        tokens = features.shape[1]
        with autocast(features.device, enabled=False):
            whitened = (features.float() - self.mean) @ self.whiten  # [B, N, C]
            grid = whitened[:, 1:].mT.unflatten(2, (math.isqrt(tokens - 1), -1))
            regions = functional.adaptive_avg_pool2d(grid, self.config.regions).flatten(1)
            shared = torch.cat([whitened[:, 0], regions], dim=1) @ self.summarize
        return torch.cat([whitened[:, :, : self.config.local], shared[:, None].expand(-1, tokens, -1)], dim=2)
