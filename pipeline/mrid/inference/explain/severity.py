"""The heat map of a model with finding heads: each pixel's part in the change of a finding's severity."""

import numpy as np
import torch
from scipy.ndimage import gaussian_filter

from mrid.inference.prediction import Reading
from mrid.model.findings.heads import SEVERITY

INTEGRATION_STEPS = 4
BLUR = 1 / 28  # of the crop's side


def most_changed(reading: Reading) -> str:
    """Of the findings in either film or, if there is none, of all that have a severity."""
    directions = reading.findings.changes or reading.findings.directions
    return max(directions, key=lambda finding: abs(directions[finding][0] - directions[finding][-1]))


@torch.enable_grad()
def severity_gradients(reading: Reading, finding: str) -> np.ndarray:
    """Gradients are integrated as the prior fades into the current film.

    What a shifted edge adds on one side it takes away on the other, so blurring leaves what changed.
    """
    encoder, (current, prior) = reading.predictor.encoder, reading.crops[:2]
    assert encoder.heads
    shares = (torch.arange(INTEGRATION_STEPS, device=current.device) + 0.5) / INTEGRATION_STEPS
    blends = torch.lerp(prior, current, shares[:, None, None]).requires_grad_()
    severities = encoder(blends).scores[:, encoder.heads.config.findings.index(finding), SEVERITY]
    (gradients,) = torch.autograd.grad(severities.sum(), blends)
    parts = (gradients.mean(dim=0) * (current - prior)).cpu().numpy()
    improving, _, worsening = reading.findings.directions[finding]
    return gaussian_filter(parts if worsening > improving else -parts, BLUR * len(parts)).clip(min=0)
