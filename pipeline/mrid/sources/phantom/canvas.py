"""The body's own frame, and the soft shapes drawn in it.

X runs from -0.5 (the patient's right, on the viewer's left) to 0.5; Y from 0 (neck) to 1 (abdomen).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Layer = NDArray[Any]  # float32, which NumPy's type stubs lose track of in arithmetic

# Smaller than a film: radiographs are soft, and posing resamples the layers anyway.
SIDE = 176
Y: Layer = ((np.arange(SIDE, dtype=np.float32) + 0.5) / SIDE)[:, None]
X: Layer = Y.T - 0.5
SIGNS = {"right": (-1,), "left": (1,), "bilateral": (-1, 1)}


def inside(depth: Layer, softness: float) -> Layer:
    """1 where `depth` is positive and 0 where it is negative, with a ramp `softness` wide between."""
    return (depth * (1 / softness) + 0.5).clip(0, 1)


def ellipse(x: float, y: float, half_width: float, half_height: float) -> Layer:
    """1 at the centre, 0 on the outline, negative beyond it."""
    return 1 - np.sqrt(((X - x) / half_width) ** 2 + ((Y - y) / half_height) ** 2)


def bump(distance: Layer, radius: float | Layer) -> Layer:
    """A bell that is 1 at distance 0 and reaches 0 at `radius`."""
    return np.maximum(1 - (distance / radius) ** 2, 0) ** 2


def half(side: str) -> Layer:
    """1 over the named side of the chest."""
    return np.isin(np.sign(X), SIGNS[side]).astype(np.float32)
