"""One stack that plays Enc_d and Cro_i (sections 3.2 and 3.3), in the paper's design and in Table 4's others.

Shapes: B pairs, N image tokens (the global one first), D width.
"""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from mrid.model.config import NetworkConfig
from mrid.model.layers import CrossAttention, FeedForward, KeyValues, SelfAttention, run_layer
from mrid.model.packing import Layout

# What Enc_d keeps of a prior between passes: each layer's keys and values or, if it updates the prior, its tokens.
Reference = list[KeyValues] | Tensor


def position_frequencies(width: int) -> Tensor:
    return 10_000 ** -(torch.arange(width // 4) / (width // 4))


def sinusoidal_positions(grid: int, width: int) -> Tensor:
    """S of equation 3, [N, D]: half the channels encode a patch's row and half its column."""
    angles = torch.arange(grid)[:, None] * position_frequencies(width)
    line = torch.cat([angles.sin(), angles.cos()], dim=1)
    patches = torch.cat([line.repeat_interleave(grid, dim=0), line.repeat(grid, 1)], dim=1)
    return functional.pad(patches, (0, 0, 1, 0))


def standardize(tokens: Tensor) -> Tensor:
    """Fix the scale of I_d, which MIDM could otherwise lower its loss by shrinking."""
    return functional.layer_norm(tokens, tokens.shape[-1:])


class DualLayer(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.self_attention = SelfAttention(config, pre_norm=True) if config.dual_self_attention else nn.Identity()
        self.cross_attention = CrossAttention(config, pre_norm=True)
        self.text_attention = CrossAttention(config, pre_norm=True)  # Cro_i only
        self.feed_forward = FeedForward(config, pre_norm=True)

    def forward(self, states: Tensor, prior: KeyValues, text: KeyValues | None) -> Tensor:
        return self.finish(self.cross_attention(self.self_attention(states), prior), text)  # equations 4 and 5

    def finish(self, states: Tensor, text: KeyValues | None) -> Tensor:
        if text is not None:
            states = self.text_attention(states, text)
        return self.feed_forward(states)


class DualEncoder(nn.Module):
    position_embeddings: Tensor
    feature_channels: Tensor | None  # [D] false where a comparison keeps a channel for place and time alone

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.register_buffer("position_embeddings", sinusoidal_positions(config.image_grid, config.width))
        every_channel = torch.ones(config.width, dtype=torch.bool)
        self.register_buffer("feature_channels", every_channel if config.comparison_start else None)
        self.current_time = nn.Parameter(torch.randn(config.width) * 0.02)
        self.prior_time = nn.Parameter(torch.randn(config.width) * 0.02)
        self.layers = nn.ModuleList(DualLayer(config) for _ in range(config.dual_layers))
        self.recompute = False

    def each_layer(self) -> list[DualLayer]:
        return [layer for layer in self.layers if isinstance(layer, DualLayer)]

    def embed_current(self, current: Tensor) -> Tensor:
        return self._with_room(current) + (self.position_embeddings + self.current_time)  # equation 3

    def embed_prior(self, prior: Tensor) -> Tensor:
        return self._with_room(prior) + (self.position_embeddings + self.prior_time)

    def _with_room(self, features: Tensor) -> Tensor:
        return features if self.feature_channels is None else features * self.feature_channels

    def project_prior(self, prior: Tensor) -> Reference:
        """The prior is a fixed reference: every layer reads the same H_p."""
        reference = self.embed_prior(prior)
        return [layer.cross_attention.project_key_values(reference) for layer in self.each_layer()]

    def project_text(self, states: Tensor, layout: Layout, rows: Tensor) -> list[KeyValues]:
        return [layer.text_attention.project_key_values(states, layout).select(rows) for layer in self.each_layer()]

    def forward(self, current: Tensor, prior: Reference, text: Sequence[KeyValues] | None = None) -> Tensor:
        """Enc_d; with `text`, Cro_i. [B, N, D] to [B, N, D]."""
        states = self.embed_current(current)
        for depth, layer in enumerate(self.layers):
            states = run_layer(layer, self.recompute, states, prior[depth], text[depth] if text else None)
        return standardize(states)


class JointEncoder(DualEncoder):
    """Table 4's other designs: both films pass through the layers, and only the current film's tokens come out.

    They have the asymmetric encoder's weights and sublayers, and differ only in what each token may attend to.
    """

    def project_prior(self, prior: Tensor) -> Reference:
        return self.embed_prior(prior)

    def forward(self, current: Tensor, prior: Reference, text: Sequence[KeyValues] | None = None) -> Tensor:
        assert isinstance(prior, Tensor)
        films = torch.stack([self.embed_current(current), prior], dim=1)
        for depth, layer in enumerate(self.each_layer()):
            update = partial(self._update, layer, depth == len(self.layers) - 1)
            films = run_layer(update, self.recompute, films, text[depth] if text else None)
        return standardize(films[:, 0])

    def exchange(self, layer: DualLayer, films: Tensor, updated: int) -> Tensor:
        """Attention within and between `films` [B, 2, N, D], for the first `updated` of the two."""
        raise NotImplementedError

    def _update(self, layer: DualLayer, is_last: bool, films: Tensor, text: KeyValues | None) -> Tensor:
        states = self.exchange(layer, films, 1 if is_last else 2).reshape(len(films), -1, films.shape[-1])
        return layer.finish(states, text).unflatten(1, (-1, films.shape[2]))


class BidirectionalEncoder(JointEncoder):
    """Row (c): each film attends to itself, and then to the other."""

    def exchange(self, layer: DualLayer, films: Tensor, updated: int) -> Tensor:
        films = layer.self_attention(films.flatten(0, 1)).view_as(films)
        others = films.flip(1)[:, :updated].flatten(0, 1)
        return layer.cross_attention(films[:, :updated].flatten(0, 1), layer.cross_attention.project_key_values(others))


class SymmetricEncoder(JointEncoder):
    """Row (d): the two films are one sequence, and both attentions run over all of it."""

    def exchange(self, layer: DualLayer, films: Tensor, updated: int) -> Tensor:
        both = layer.self_attention(films.flatten(1, 2))
        return layer.cross_attention(
            both[:, : updated * films.shape[2]], layer.cross_attention.project_key_values(both)
        )


DESIGNS = {"asymmetric": DualEncoder, "bidirectional": BidirectionalEncoder, "symmetric": SymmetricEncoder}
