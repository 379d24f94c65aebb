"""The ways to map a change that the shown one is measured against."""

from collections.abc import Callable

import numpy as np
import torch

from mrid.inference.heat_map import heat_map, most_changed, pixel_gradients
from mrid.inference.prediction import Examination

SHOWN = "severity_gradients"


def severity_difference(examined: Examination) -> np.ndarray:
    """The heads' own grid for the finding that changed most, in the worse film minus the better."""
    worse, better = _severity_maps(examined)
    return (worse - better).clip(min=0)


def severity_map(examined: Examination) -> np.ndarray:
    """That grid in the worse film alone."""
    return _severity_maps(examined)[0]


@torch.no_grad()
def _severity_maps(examined: Examination) -> list[np.ndarray]:
    encoder = examined.predictor.encoder
    assert encoder.heads
    maps = encoder.heads.severity_maps(encoder.feature_maps(examined.crops)[1])
    return sorted(maps[:, encoder.heads.config.findings.index(most_changed(examined))].cpu().numpy(), key=np.sum)[::-1]


OTHERS = (severity_map, severity_difference, pixel_gradients)
METHODS: dict[str, Callable[[Examination], np.ndarray]] = {method.__name__: method for method in OTHERS}
METHODS[SHOWN] = heat_map
