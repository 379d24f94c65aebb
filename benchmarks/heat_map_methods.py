"""The ways to map a change that the shown one is measured against.

Shapes: N image tokens, F the frozen encoder's width, K steps, T word pieces.
"""

from collections.abc import Callable

import numpy as np
import torch

from mrid.devices import to_device
from mrid.inference.explain.attention import as_grid, dual_image_attention, sentence_attention, single_image_attention
from mrid.inference.explain.heat_map import INTEGRATION_STEPS, heat_map
from mrid.inference.prediction import Reading
from mrid.model.network import ImageFeatures
from mrid.model.packing import Texts

SHOWN = "pixel_gradients"


def decoder_attention(reading: Reading) -> np.ndarray:
    """The mean of the sentences' maps, and flat for an empty report."""
    maps = [patches for _, patches in sentence_attention(reading)]
    return np.mean(maps, axis=0) if maps else as_grid(reading, torch.zeros(reading.visual.shape[1]))


def feature_difference(reading: Reading) -> np.ndarray:
    """How far each patch of I_d lies from what it would be if the prior were the current film."""
    unchanged = reading.predictor.encode_images([reading.features[0]], [reading.features[0]])
    return as_grid(reading, (reading.visual - unchanged)[0].norm(dim=-1))


@torch.enable_grad()
def integrated_gradients(reading: Reading) -> np.ndarray:
    """Each patch's part in making the report likelier with the true prior than with the current film in its place."""
    predictor, (current, prior) = reading.predictor, reading.features.float()
    network, tokenizer = predictor.network, predictor.tokenizer
    steps = torch.arange(INTEGRATION_STEPS, device=predictor.device)
    priors = torch.lerp(current, prior, (steps[:, None, None] + 0.5) / len(steps)).requires_grad_()  # [K, N, F]
    visual = network.with_context(network.encode_images(ImageFeatures(current.expand_as(priors), priors, steps)).tokens)

    pieces = tokenizer.encode(reading.report, network.config.max_tokens).ids
    written = to_device(Texts.of([[tokenizer.start, *pieces]] * len(steps)), predictor.device)
    following = torch.tensor([*pieces, tokenizer.end] * len(steps), device=predictor.device)  # [K * T]
    logits = network.text.logits(network.text(written, network.text.project_key_values(visual), causal=True))
    likelihood = logits.float().log_softmax(dim=-1).gather(1, following[:, None]).sum()
    (gradients,) = torch.autograd.grad(likelihood, priors)
    return as_grid(reading, (gradients.mean(dim=0) * (prior - current)).sum(dim=-1).clamp(min=0))


OTHERS = (single_image_attention, dual_image_attention, decoder_attention, feature_difference, integrated_gradients)
METHODS: dict[str, Callable[[Reading], np.ndarray]] = {method.__name__: method for method in OTHERS} | {SHOWN: heat_map}
