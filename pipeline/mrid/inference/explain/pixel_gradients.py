"""The heat map of a model without finding heads: each region's part in the decoder's directions."""

import numpy as np
import torch
from torch.nn import functional

from mrid.devices import to_device
from mrid.inference.prediction import Reading
from mrid.model.extensions.clinical_context import Study
from mrid.model.network import ImageFeatures

INTEGRATION_STEPS = 4
CELLS_PER_SIDE = 16


@torch.enable_grad()
def pixel_gradients(reading: Reading) -> np.ndarray:
    """Gradients are integrated through the frozen encoder as the prior fades in from a copy of the current film.

    What a shifted edge adds on one side it takes away on the other, so summing over neighbouring pixels leaves what
    changed.
    """
    predictor, network, (current, prior) = reading.predictor, reading.predictor.network, reading.crops
    steps = torch.arange(INTEGRATION_STEPS, device=predictor.device)
    priors = torch.lerp(current, prior, (steps[:, None, None] + 0.5) / len(steps)).requires_grad_()
    features = predictor.encoder(priors).features
    studies = [Study("current", "prior").with_states(reading.findings.states)] * len(steps)
    conditioning = to_device(network.collate(studies, predictor.tokenizer), predictor.device)
    films = ImageFeatures(reading.encoded[0].features.expand_as(features), features, steps, features[:0])
    inputs = network.decoder_inputs(network.encode_images(films, conditioning).tokens, conditioning)

    improving, _, worsening = predictor.prompts(network.text, inputs).unbind(dim=2)
    leaning = features.new_tensor([row["worsening"] - row["improving"] for row in reading.progression.values()])
    (gradients,) = torch.autograd.grad(((worsening - improving) * leaning).sum(), priors)
    cells = functional.adaptive_avg_pool2d((gradients.mean(dim=0) * (prior - current))[None], CELLS_PER_SIDE)
    return functional.avg_pool2d(cells, 3, stride=1, padding=1)[0].clamp(min=0).float().cpu().numpy()
