"""Attention as maps over a film's patches. The fused kernels keep no weights, so hooks work them out again.

Shapes: G patches along a side, N image tokens, L queries, H heads.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mrid.devices import to_device
from mrid.inference.prediction import Reading
from mrid.model.layers import CrossAttention, split_heads
from mrid.model.packing import Texts
from mrid.text.sentences import split_sentences


def as_grid(reading: Reading, per_token: Tensor) -> np.ndarray:
    """[N] to [G, G]. The patches come last, after the global token and any registers."""
    grid = reading.predictor.network.config.image_grid
    return per_token.detach()[-(grid**2) :].float().reshape(grid, grid).cpu().numpy()


def single_image_attention(reading: Reading) -> np.ndarray:
    """What the global token of Enc_i's last layer attends to in the current film."""
    vit, outputs = reading.predictor.encoder.vit, []
    with ExitStack() as undo:
        undo.callback(vit.set_attn_implementation, vit.config._attn_implementation)
        vit.set_attn_implementation("eager")
        undo.enter_context(vit.register_forward_pre_hook(_ask_for_attention, with_kwargs=True))
        undo.enter_context(vit.register_forward_hook(lambda _, __, output: outputs.append(output)))
        reading.predictor.encode(reading.films[:1])
    return as_grid(reading, outputs[0].attentions[-1][0, :, 0].mean(dim=0))


def dual_image_attention(reading: Reading) -> np.ndarray:
    """What Enc_d's last layer attends to in the prior film, averaged over the current film's tokens."""
    predictor = reading.predictor
    with _recording([predictor.network.dual.each_layer()[-1].cross_attention]) as weights:
        predictor.encode_images([reading.features[0]], [reading.features[1]])
    return as_grid(reading, weights[0].mean(dim=0))


@torch.no_grad()
def sentence_attention(reading: Reading) -> list[tuple[str, np.ndarray]]:
    """Each sentence of the report, with what Dec_t attended to while writing it, over all its layers."""
    predictor, report = reading.predictor, reading.report
    stack, pieces = predictor.network.text, predictor.tokenizer.encode(report, predictor.network.config.max_tokens)
    texts = to_device(Texts.of([[predictor.tokenizer.start, *pieces.ids]]), predictor.device)
    with _recording(layer.cross_attention for layer in stack.each_layer()) as weights:
        stack(texts, stack.project_key_values(reading.visual), causal=True)
    by_piece = torch.stack(weights).mean(dim=0)[:-1].cpu()  # the query before a piece is the one that chose it
    maps, end = [], 0
    for sentence in split_sentences(report):
        start = report.index(sentence, end)
        end = start + len(sentence)
        if (inside := pieces.within([(start, end)])).any():
            maps.append((sentence, as_grid(reading, by_piece[torch.from_numpy(inside)].mean(dim=0))))
    return maps


def _ask_for_attention(_: Any, inputs: Any, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    return inputs, options | {"output_attentions": True}


@contextmanager
def _recording(sublayers: Iterable[CrossAttention]) -> Iterator[list[Tensor]]:
    """Collects the weights [L, N] of each call on one study, averaged over the heads."""
    weights = []

    def record(sublayer: CrossAttention, inputs: tuple[Any, ...]) -> None:
        states, memory = inputs[:2]
        queries = split_heads(sublayer.query(sublayer.enter(states)).reshape(1, -1, states.shape[-1]), sublayer.heads)
        scores = queries.float() @ memory.keys.float().mT / queries.shape[-1] ** 0.5  # [1, H, L, N]
        weights.append(scores.softmax(dim=-1)[0].mean(dim=0))

    with ExitStack() as undo:
        for sublayer in sublayers:
            undo.enter_context(sublayer.register_forward_pre_hook(record))
        yield weights
