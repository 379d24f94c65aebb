"""The sublayers that the image and text stacks are made of.

Shapes: B batch, L queries, S keys, H heads, D width, E = D / H.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from mrid.model.config import NetworkConfig
from mrid.model.packing import Layout

LEVELS = 1 << 16  # of a dropout rate

FEW_ROWS, LARGE_WEIGHT = 96, 512 * 512

_packed: ContextVar[dict[Tensor, Tensor] | None] = ContextVar("packed weights", default=None)

WIDE = 512  # from this width on, a CPU loses more to attending over padding than to a call for each text
DISTANCE_PENALTY = 1.0  # for each token, in the nearest-sighted heads


class Dropout(nn.Dropout):
    """Cheap on a CPU, where PyTorch draws one random number for each value, in one thread."""

    def forward(self, states: Tensor) -> Tensor:
        kept = self._kept(states)
        return super().forward(states) if kept is None else states * kept

    def added_to(self, residual: Tensor, branch: Tensor) -> Tensor:
        """`residual + self(branch)`, in one pass over the values."""
        kept = self._kept(branch)
        return residual + super().forward(branch) if kept is None else residual.addcmul(branch, kept)

    def _kept(self, states: Tensor) -> Tensor | None:
        """0 or the scale for each value; None where PyTorch's own dropout is as good."""
        dropped = round(self.p * LEVELS)
        if not (self.training and states.is_cpu and 0 < dropped < LEVELS):
            return None
        # Each draw of 64 bits serves four values.
        draws = torch.empty(math.ceil(states.numel() / 4), dtype=torch.int64).random_(-(1 << 63), None)
        levels = draws.view(torch.int16)[: states.numel()].view(states.shape)
        kept = torch.ge(levels, dropped - LEVELS // 2, out=torch.empty_like(states))
        return kept.mul_(LEVELS / (LEVELS - dropped))


@contextmanager
def packing_weights() -> Iterator[None]:
    """For inference, while no weight changes. A CPU otherwise lays each weight out anew for every product."""
    token = _packed.set({} if torch.backends.mkldnn.is_available() else None)
    try:
        yield
    finally:
        _packed.reset(token)


def linear(states: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    packed, rows = _packed.get(), states.shape[:-1].numel()
    gains = states.is_cpu and weight.dtype == torch.float32 and rows <= FEW_ROWS and weight.numel() >= LARGE_WEIGHT
    if packed is None or not gains:
        return functional.linear(states, weight, bias)
    # The two operators that torch.compile uses for frozen weights.
    if weight not in packed:
        packed[weight] = torch.ops.mkldnn._reorder_linear_weight(weight, rows)
    return torch.ops.mkldnn._linear_pointwise(states, packed[weight], bias, "none", [], "")


class Linear(nn.Linear):
    def forward(self, states: Tensor) -> Tensor:
        return linear(states, self.weight, self.bias)


class KeyValues(NamedTuple):
    """Keys and values, projected once and then attended to by any number of passes."""

    keys: Tensor  # [B, H, S, E]
    values: Tensor
    visible: Tensor | None = None  # broadcasts to [B, H, L, S]
    rows: Tensor | None = None  # the row that each text attends to, if that is not its own

    def select(self, rows: Tensor) -> "KeyValues":
        visible = None if self.visible is None else self.visible.index_select(0, rows)
        return KeyValues(self.keys.index_select(0, rows), self.values.index_select(0, rows), visible)


def split_heads(states: Tensor, heads: int) -> Tensor:
    return states.unflatten(-1, (heads, -1)).transpose(1, 2)


def attend(queries: Tensor, memory: KeyValues, causal: bool = False) -> Tensor:
    """[B, L, D] to [B, L, D]. If B is a multiple of the memory's batch, neighbouring rows share a memory."""
    batch, heads = memory.keys.shape[:2]
    grouped = split_heads(queries.reshape(batch, -1, queries.shape[-1]), heads)
    mixed = functional.scaled_dot_product_attention(
        grouped, memory.keys, memory.values, attn_mask=memory.visible, is_causal=causal
    )
    return mixed.transpose(1, 2).reshape(queries.shape)


def distance_bias(heads: int, length: int, device: torch.device) -> Tensor:
    """[H, L, S] to add to the attention's logits. Of every three heads, one looks back, one ahead, and one anywhere.

    A text model that starts from nothing otherwise takes thousands of steps to find out which words are neighbours.
    """
    places, head = torch.arange(length, device=device), torch.arange(heads, device=device)[:, None, None]
    favoured = places[:, None] + 2 * (head % 3) - 1
    bias = -(places - favoured).abs() * (head % 3 < 2) * DISTANCE_PENALTY / (1 + head // 3)
    return bias.index_fill(1, places[:1], 0)  # [TXT] and [MATCH] stand for the whole text


def _goes_text_by_text(packed: Tensor, layout: Layout) -> bool:
    return packed.is_cpu and packed.shape[1] >= WIDE and len(packed) == int(layout.real.sum())


def run_layer(layer: Callable[..., Tensor], recompute: bool, states: Tensor, *inputs: Any) -> Tensor:
    """With `recompute`, trade a second forward pass for the layer's activation memory."""
    if recompute and states.requires_grad:
        return checkpoint(layer, states, *inputs, use_reentrant=False)
    return layer(states, *inputs)


class Sublayer(nn.Module):
    """A residual branch, normalised before it (equations 5 and 7 to 9) or after it (BERT)."""

    def __init__(self, config: NetworkConfig, pre_norm: bool, inner_width: int) -> None:
        super().__init__()
        self.heads = config.heads
        self.pre_norm = pre_norm
        self.norm = nn.LayerNorm(config.width, eps=config.norm_epsilon)
        self.output = Linear(inner_width, config.width)
        self.dropout = Dropout(config.dropout)

    def start_silent(self) -> None:
        """The branch adds nothing until it has learned to."""
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def enter(self, states: Tensor) -> Tensor:
        return self.norm(states) if self.pre_norm else states

    def leave(self, states: Tensor, branch: Tensor) -> Tensor:
        states = self.dropout.added_to(states, self.output(branch))
        return states if self.pre_norm else self.norm(states)


class SelfAttention(Sublayer):
    def __init__(self, config: NetworkConfig, pre_norm: bool, prefers_near: bool = False) -> None:
        super().__init__(config, pre_norm, config.width)
        self.prefers_near = prefers_near
        self.query_key_value = Linear(config.width, 3 * config.width)

    def forward(self, states: Tensor, layout: Layout | None = None, causal: bool = False) -> Tensor:
        """`states` is [B, L, D], or packed if `layout` is given."""
        projected = self.query_key_value(self.enter(states))
        if not layout:
            mixed = self._mix(projected, None, causal)
        elif _goes_text_by_text(states, layout):
            mixed = torch.cat([self._mix(text[None], None, causal)[0] for text in layout.split(projected)])
        else:
            # Padding comes last, so a causal mask already hides it.
            visible = None if causal else layout.real[:, None, None]
            mixed = layout.pack(self._mix(layout.pad(projected), visible, causal))
        return self.leave(states, mixed)

    def _mix(self, projected: Tensor, visible: Tensor | None, causal: bool) -> Tensor:
        queries, keys, values = projected.chunk(3, dim=-1)
        if self.prefers_near:
            bias = distance_bias(self.heads, keys.shape[1], keys.device).to(keys.dtype)
            visible = bias[None] if visible is None else bias.masked_fill(~visible, float("-inf"))
        return attend(
            queries, KeyValues(split_heads(keys, self.heads), split_heads(values, self.heads), visible), causal
        )


class CrossAttention(Sublayer):
    def __init__(self, config: NetworkConfig, pre_norm: bool) -> None:
        super().__init__(config, pre_norm, config.width)
        self.query = Linear(config.width, config.width)
        self.key_value = Linear(config.width, 2 * config.width)

    def project_key_values(self, source: Tensor, layout: Layout | None = None) -> KeyValues:
        projected = self.key_value(source)
        keys, values = (layout.pad(projected) if layout else projected).chunk(2, dim=-1)
        visible = layout.real[:, None, None] if layout else None
        return KeyValues(split_heads(keys, self.heads), split_heads(values, self.heads), visible)

    def forward(self, states: Tensor, memory: KeyValues, layout: Layout | None = None) -> Tensor:
        queries = self.query(self.enter(states))
        rows = memory.rows
        is_one_each = len(memory.keys if rows is None else rows) == len(layout.real if layout else queries)
        if layout and _goes_text_by_text(states, layout) and memory.visible is None and is_one_each:
            each = list(map(KeyValues, memory.keys.split(1), memory.values.split(1)))
            chosen = each if rows is None else [each[row] for row in rows.tolist()]
            mixed = torch.cat(list(map(attend, layout.split(queries), chosen)))
        else:
            memory = memory if rows is None else memory.select(rows)
            mixed = layout.pack(attend(layout.pad(queries), memory)) if layout else attend(queries, memory)
        return self.leave(states, mixed)


class FeedForward(Sublayer):
    def __init__(self, config: NetworkConfig, pre_norm: bool) -> None:
        super().__init__(config, pre_norm, config.feed_forward_width)
        self.expand = Linear(config.width, config.feed_forward_width)

    def forward(self, states: Tensor) -> Tensor:
        return self.leave(states, functional.gelu(self.expand(self.enter(states))))
