"""Where a pair changed. `benchmarks/heat_maps.py` measures this method against others."""

import numpy as np
import torch
from torch.nn import functional

from mrid.images.transforms import augment, center_crop
from mrid.inference.prediction import Reading
from mrid.model.network import ImageFeatures

METHOD = "pixel gradients"
INTEGRATION_STEPS = 4
CELLS_PER_SIDE = 16


@torch.enable_grad()
def heat_map(reading: Reading) -> np.ndarray:
    """A square grid over the film as the model saw it: each region's part in the predicted directions.

    Gradients are integrated through the frozen encoder as the prior fades in from a copy of the current film. What a
    shifted edge adds on one side it takes away on the other, so summing over neighbouring pixels leaves what changed.
    """
    predictor, images = reading.predictor, reading.predictor.bundle.images
    views = torch.tensor(np.tile(center_crop(images), (2, 1)), device=predictor.device)
    current, prior = augment(torch.tensor(reading.films, device=predictor.device), views, images.crop)
    steps = torch.arange(INTEGRATION_STEPS, device=predictor.device)
    priors = torch.lerp(current, prior, (steps[:, None, None] + 0.5) / len(steps)).requires_grad_()
    features = predictor.encoder(priors)
    visual = predictor.network.encode_images(
        ImageFeatures(reading.features[0].expand_as(features), features, steps)
    ).tokens

    improving, _, worsening = predictor.prompts(predictor.network.text, predictor.network.with_context(visual)).unbind(
        dim=2
    )
    leaning = features.new_tensor([row["worsening"] - row["improving"] for row in reading.progression.values()])
    (gradients,) = torch.autograd.grad(((worsening - improving) * leaning).sum(), priors)
    cells = functional.adaptive_avg_pool2d((gradients.mean(dim=0) * (prior - current))[None], CELLS_PER_SIDE)
    return functional.avg_pool2d(cells, 3, stride=1, padding=1)[0].clamp(min=0).float().cpu().numpy()
