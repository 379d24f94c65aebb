"""One stack that plays Enc_d and Cro_i (sections 3.2 and 3.3), in the paper's design and in Table 4's others.

Shapes: B pairs, N image tokens (the global one first), L the most tokens in a report, D width.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from mrid.model.config import NetworkConfig
from mrid.model.layers import CrossAttention, FeedForward, KeyValues, SelfAttention, run_layer
from mrid.model.packing import Layout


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


class ReportTokens(NamedTuple):
    states: Tensor  # [B, L, D] from Enc_t
    real: Tensor  # [B, L] false for padding


class DualEncoder(nn.Module, ABC):
    """What the network needs of a dual-image encoder. Only `compare` must be written."""

    recompute = False  # `runtime.activation_checkpointing`

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()

    @abstractmethod
    def compare(self, current: Tensor, prior: Any, text: Any) -> Tensor:
        """[B, N, D]: the current film's tokens, given the prior. `text` is None but when MIDM has hidden some."""

    def project_prior(self, prior: Tensor) -> Any:
        """`compare`'s `prior`, which is made once for all of a step's passes."""
        return prior

    def project_text(self, states: Tensor, layout: Layout, rows: Tensor) -> Any:
        """`compare`'s `text`, from the packed states of a batch's reports, of which `rows` belong to pairs."""
        return ReportTokens(layout.pad(states)[rows], layout.real[rows])

    def forward(self, current: Tensor, prior: Any, text: Any = None) -> Tensor:
        """Enc_d; with `text`, Cro_i."""
        return standardize(self.compare(current, prior, text))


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


class AsymmetricEncoder(DualEncoder):
    position_embeddings: Tensor
    feature_channels: Tensor | None  # [D] false where a comparison keeps a channel for place and time alone

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        self.register_buffer("position_embeddings", sinusoidal_positions(config.image_grid, config.width))
        every_channel = torch.ones(config.width, dtype=torch.bool)
        self.register_buffer("feature_channels", every_channel if config.comparison_start else None)
        self.current_time = nn.Parameter(torch.randn(config.width) * 0.02)
        self.prior_time = nn.Parameter(torch.randn(config.width) * 0.02)
        self.layers = nn.ModuleList(DualLayer(config) for _ in range(config.dual_layers))

    def each_layer(self) -> list[DualLayer]:
        return [layer for layer in self.layers if isinstance(layer, DualLayer)]

    def embed_current(self, current: Tensor) -> Tensor:
        return self._with_room(current) + (self.position_embeddings + self.current_time)  # equation 3

    def embed_prior(self, prior: Tensor) -> Tensor:
        return self._with_room(prior) + (self.position_embeddings + self.prior_time)

    def _with_room(self, features: Tensor) -> Tensor:
        return features if self.feature_channels is None else features * self.feature_channels

    def project_prior(self, prior: Tensor) -> Any:
        """The prior is a fixed reference: every layer reads the same H_p."""
        reference = self.embed_prior(prior)
        return [layer.cross_attention.project_key_values(reference) for layer in self.each_layer()]

    def project_text(self, states: Tensor, layout: Layout, rows: Tensor) -> list[KeyValues]:
        return [layer.text_attention.project_key_values(states, layout).select(rows) for layer in self.each_layer()]

    def compare(self, current: Tensor, prior: Any, text: list[KeyValues] | None) -> Tensor:
        states = self.embed_current(current)
        for depth, layer in enumerate(self.layers):
            states = run_layer(layer, self.recompute, states, prior[depth], text[depth] if text else None)
        return states


class JointEncoder(AsymmetricEncoder):
    """Table 4's other designs: both films pass through the layers, and only the current film's tokens come out.

    They have the asymmetric encoder's weights and sublayers, and differ only in what each token may attend to.
    """

    def project_prior(self, prior: Tensor) -> Tensor:
        return self.embed_prior(prior)

    def compare(self, current: Tensor, prior: Tensor, text: list[KeyValues] | None) -> Tensor:
        films = torch.stack([self.embed_current(current), prior], dim=1)
        for depth, layer in enumerate(self.each_layer()):
            update = partial(self._update, layer, depth == len(self.layers) - 1)
            films = run_layer(update, self.recompute, films, text[depth] if text else None)
        return films[:, 0]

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


DESIGNS: dict[str, Callable[[NetworkConfig], DualEncoder]] = {
    "asymmetric": AsymmetricEncoder,
    "bidirectional": BidirectionalEncoder,
    "symmetric": SymmetricEncoder,
}
