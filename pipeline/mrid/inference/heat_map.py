"""Ways to map where a pair changed. `benchmarks/heat_maps.py` measures them all, and its best is the one shown.

Shapes: G patches along a side, N image tokens, F the frozen encoder's width, K steps, T word pieces.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch.nn import functional

from mrid.images.transforms import apply_views, plain_view
from mrid.inference.attention import as_grid, dual_image_attention, sentence_attention, single_image_attention
from mrid.inference.prediction import Reading
from mrid.model.devices import to_device
from mrid.model.network import Films
from mrid.model.packing import Texts

INTEGRATION_STEPS = 4
CELLS_PER_SIDE = 16


def decoder_attention(reading: Reading) -> np.ndarray:
    """The mean of the sentences' maps, and flat for an empty report."""
    maps = [patches for _, patches in sentence_attention(reading)]
    return np.mean(maps, axis=0) if maps else as_grid(reading, torch.zeros(reading.visual.shape[1]))


def feature_difference(reading: Reading) -> np.ndarray:
    """How far each patch of I_d lies from what it would be if the prior were the current film."""
    unchanged = reading.predictor.see([reading.features[0]], [reading.features[0]])
    return as_grid(reading, (reading.visual - unchanged)[0].norm(dim=-1))


@torch.enable_grad()
def integrated_gradients(reading: Reading) -> np.ndarray:
    """Each patch's part in making the report likelier with the true prior than with the current film in its place."""
    predictor, (current, prior) = reading.predictor, reading.features.float()
    network, tokenizer = predictor.network, predictor.tokenizer
    steps = torch.arange(INTEGRATION_STEPS, device=predictor.device)
    priors = torch.lerp(current, prior, (steps[:, None, None] + 0.5) / len(steps)).requires_grad_()  # [K, N, F]
    visual = network.with_context(network.see(Films(current.expand_as(priors), priors, steps)).tokens)

    pieces = tokenizer.encode(reading.report, network.config.max_tokens).ids
    written = to_device(Texts.of([[tokenizer.start, *pieces]] * len(steps)), predictor.device)
    following = torch.tensor([*pieces, tokenizer.end] * len(steps), device=predictor.device)  # [K * T]
    logits = network.text.logits(network.text(written, network.text.remember(visual), causal=True))
    likelihood = logits.float().log_softmax(dim=-1).gather(1, following[:, None]).sum()
    (gradients,) = torch.autograd.grad(likelihood, priors)
    return as_grid(reading, (gradients.mean(dim=0) * (prior - current)).sum(dim=-1).clamp(min=0))


@torch.enable_grad()
def pixel_gradients(reading: Reading) -> np.ndarray:
    """Each region's part in the predicted directions, by integrated gradients through the frozen encoder.

    The prior fades in from a copy of the current film. What a shifted edge adds on one side it takes away on the
    other, so summing over neighbouring pixels leaves what changed.
    """
    predictor, images = reading.predictor, reading.predictor.bundle.images
    views = torch.tensor(np.tile(plain_view(images), (2, 1)), device=predictor.device)
    current, prior = apply_views(torch.tensor(reading.films, device=predictor.device), views, images.crop)
    steps = torch.arange(INTEGRATION_STEPS, device=predictor.device)
    priors = torch.lerp(current, prior, (steps[:, None, None] + 0.5) / len(steps)).requires_grad_()
    features = predictor.encoder(priors)
    visual = predictor.network.see(Films(reading.features[0].expand_as(features), features, steps)).tokens

    improving, _, worsening = predictor.prompts(predictor.network.text, predictor.network.with_context(visual)).unbind(
        dim=2
    )
    leaning = features.new_tensor([row["worsening"] - row["improving"] for row in reading.progression.values()])
    (gradients,) = torch.autograd.grad(((worsening - improving) * leaning).sum(), priors)
    cells = functional.adaptive_avg_pool2d((gradients.mean(dim=0) * (prior - current))[None], CELLS_PER_SIDE)
    return functional.avg_pool2d(cells, 3, stride=1, padding=1)[0].clamp(min=0).float().cpu().numpy()


METHODS: dict[str, Callable[[Reading], np.ndarray]] = {
    method.__name__: method
    for method in (
        single_image_attention,
        dual_image_attention,
        decoder_attention,
        feature_difference,
        integrated_gradients,
        pixel_gradients,
    )
}
SHOWN = "pixel_gradients"
METHOD = SHOWN.replace("_", " ")


def heat_map(reading: Reading) -> np.ndarray:
    """A square grid over the film as the model saw it."""
    return METHODS[SHOWN](reading)
