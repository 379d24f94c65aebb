"""What each finding looks like. Every function gives its strength, 0 to 1, before it is confined to the lungs."""

from collections.abc import Callable

import numpy as np

from mrid.sources.phantom.anatomy import Anatomy
from mrid.sources.phantom.canvas import SIGNS, Layer, X, Y, bump, ellipse, half, inside
from mrid.sources.phantom.course import Lesion

ZONE_LEVELS = {"upper": 0.3, "middle": 0.5, "lower": 0.68}
NODULES = {1: 6, 2: 15, 3: 28, 4: 48}
GOLDEN_ANGLE = 2.39996


def _effusion(anatomy: Anatomy, lesion: Lesion) -> Layer:
    """Fluid that fills the base and climbs the chest wall in a meniscus."""
    meniscus = 0.085 * (np.abs(X) / anatomy.half_width) ** 4
    surface = anatomy.dome + 0.045 - 0.052 * lesion.grade * lesion.extent - meniscus
    surface += anatomy.left_dome_drop * (X > 0)
    return inside(Y - surface, 0.035) * half(lesion.side)


def _pneumothorax(anatomy: Anatomy, lesion: Lesion) -> Layer:
    """Air between the chest wall and the lung, widest at the apex."""
    gap = (0.04 + 0.095 * lesion.grade * lesion.extent) * inside(anatomy.level(0.5 + 0.1 * lesion.grade) - Y, 0.5)
    return inside(gap - anatomy.wall_depth, 0.045) * half(lesion.side)


def _edema(anatomy: Anatomy, lesion: Lesion) -> Layer:
    """Haze that spreads from both hila and thickens as it does."""
    size = lesion.grade * lesion.extent
    wings = bump(np.abs(X) - 0.11, 0.15 + 0.05 * size) * bump(Y - anatomy.level(0.55), 0.19 + 0.05 * size)
    return wings * (0.24 + 0.13 * size) * (1 + 0.07 * anatomy.mottle + 0.3 * anatomy.vessels)


def _consolidation(anatomy: Anatomy, lesion: Lesion) -> Layer:
    """One dense patch, cut off on one side by a fissure."""
    [sign] = SIGNS[lesion.side]
    across, tilt = np.random.default_rng(lesion.seed).uniform(-1, 1, 2).tolist()
    x, y = _centre(anatomy, lesion, sign, across)
    radius = 0.028 + 0.027 * lesion.grade * lesion.extent
    patch = inside(ellipse(x, y, radius, 1.15 * radius) + 0.06 * anatomy.mottle, 0.4)
    away = (Y - y + 0.3 * tilt * (X - x)) * (-1 if lesion.zone == "lower" else 1)
    return 0.92 * patch * inside(0.9 * radius - away, 0.015) * half(lesion.side)


def _pneumonia(anatomy: Anatomy, lesion: Lesion) -> Layer:
    """A cluster of fluffy nodules. A higher grade keeps the old ones and adds a ring of new ones."""
    random = np.random.default_rng(lesion.seed)
    shown = NODULES[lesion.grade]
    order = np.arange(shown, dtype=np.float32)
    cluster = np.zeros_like(anatomy.mottle)
    for sign in SIGNS[lesion.side]:
        x, y = _centre(anatomy, lesion, sign, random.uniform(-1, 1))
        turn, reach, size = random.random((3, max(NODULES.values())), dtype=np.float32)[:, :shown]
        angle = GOLDEN_ANGLE * order + 0.7 * turn
        distance = 0.025 * lesion.extent * np.sqrt(order + reach)
        radius = (0.021 + 0.016 * size)[:, None]
        columns = bump(X - (x + 0.75 * distance * np.cos(angle))[:, None], radius)
        rows = bump(Y.T - (y + 1.35 * distance * np.sin(angle))[:, None], radius)
        cluster += np.einsum("ny,nx->yx", rows, columns)
    return 0.68 * np.minimum(cluster, 1) * half(lesion.side)


def _centre(anatomy: Anatomy, lesion: Lesion, sign: int, across: float) -> tuple[float, float]:
    # Lower down, the lung lies further out, and on the left the heart takes its inner half.
    level = ZONE_LEVELS[lesion.zone]
    outward = 0.44 + 0.3 * level + 0.08 * level * sign + 0.05 * across
    return sign * outward * anatomy.half_width, anatomy.level(level)


APPEARANCE: dict[str, Callable[[Anatomy, Lesion], Layer]] = {
    "consolidation": _consolidation,
    "edema": _edema,
    "pleural_effusion": _effusion,
    "pneumonia": _pneumonia,
    "pneumothorax": _pneumothorax,
}
