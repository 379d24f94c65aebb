"""From anatomy and findings to a film, as one exposure of it would look."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from random import Random

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from mrid.sources.phantom.anatomy import SIDE, SIGNS, Anatomy, Layer, X, Y, bump, ellipse, half, inside
from mrid.sources.phantom.course import Findings, Lesion

FILM_SIZE = 256
AIR_CONTRAST = 0.47  # how much darker a ray through clear lung is than one through tissue
MASK_THRESHOLD = 0.1

ZONE_LEVELS = {"upper": 0.3, "middle": 0.5, "lower": 0.68}
NODULES = {1: 6, 2: 15, 3: 28, 4: 48}
GOLDEN_ANGLE = 2.39996


@dataclass(frozen=True)
class Technique:
    """Everything that differs between two films of an unchanged chest."""

    shift: tuple[float, float]
    scale: float
    rotation: float  # degrees
    inspiration: float
    gain: float
    gamma: float
    noise: float  # grey levels
    seed: int

    @classmethod
    def sample(cls, random: Random) -> "Technique":
        return cls(
            shift=(random.triangular(-0.04, 0.04), random.triangular(-0.04, 0.04)),
            scale=random.triangular(0.94, 1.06),
            rotation=random.triangular(-5, 5),
            inspiration=random.triangular(-0.025, 0.025),
            gain=random.uniform(0.92, 1.1),
            gamma=math.exp(random.uniform(-0.16, 0.16)),
            noise=random.uniform(1.5, 5),
            seed=random.getrandbits(32),
        )


def draw_frontal(anatomy: Anatomy, findings: Findings, technique: Technique) -> Image.Image:
    air = 0.9 - 0.36 * anatomy.vessels - 0.02 * anatomy.mottle
    layers = {finding: APPEARANCE[finding](anatomy, lesion) for finding, lesion in findings.items()}
    if (free_air := layers.pop("pneumothorax", None)) is not None:
        # Free air has no markings and is darker than lung. The pleura shows as a line along its edge.
        pleural_line = 4 * free_air * (1 - free_air)
        air += free_air * (1.25 - air) - 0.5 * pleural_line
    for opacity in layers.values():
        air *= 1 - opacity
    air *= _lung_fields(anatomy, technique)
    # Ribs stand out against air and fade over dense tissue.
    return _expose(anatomy.soft_tissue + anatomy.overlay * (0.45 + 0.7 * air) - AIR_CONTRAST * air, technique)


def draw_lateral(anatomy: Anatomy, technique: Technique) -> Image.Image:
    """A side view with no findings. It is there to be filtered out."""
    depth = 0.8 * anatomy.half_width
    body = inside(ellipse(0, 0.65, depth + 0.08, 0.75), 0.15)
    base = anatomy.dome + technique.inspiration + 1.2 * (X + 0.1) ** 2
    lung = inside(ellipse(0, 0.62, depth, 0.62 - anatomy.apex), 0.1) * inside(base - Y, 0.02)
    heart = inside(ellipse(-0.12, anatomy.level(0.85), 0.15, 0.17), 0.3)
    spine = bump(X - 0.2 + 0.6 * (Y - 0.55) ** 2, 0.06) * (1 + 0.3 * np.cos(130 * Y))
    air = lung * (1 - 0.7 * heart) * (0.8 - 0.03 * anatomy.mottle)
    return _expose(0.03 + body * (0.68 + 0.12 * spine) - AIR_CONTRAST * air, technique)


def draw_masks(anatomy: Anatomy, findings: Findings, technique: Technique) -> dict[str, NDArray[np.bool_]]:
    """Where each finding lies in the film that `draw_frontal` gives."""
    lungs = _lung_fields(anatomy, technique) > 0.3  # not behind the heart
    masks = {}
    for finding, lesion in findings.items():
        covered = lungs & (APPEARANCE[finding](anatomy, lesion) > MASK_THRESHOLD)
        masks[finding] = np.asarray(_pose(covered.astype(np.uint8) * 255, technique)) > 127
    return masks


def _lung_fields(anatomy: Anatomy, technique: Technique) -> Layer:
    return anatomy.lungs * inside(anatomy.diaphragm(technique.inspiration) - Y, 0.022)


def _expose(density: Layer, technique: Technique) -> Image.Image:
    grey = 255 * (technique.gain * density).clip(0.001, 1) ** technique.gamma
    film = np.asarray(_pose(grey.astype(np.uint8), technique))
    top, left = divmod(technique.seed % FILM_SIZE**2, FILM_SIZE)
    noisy = film + technique.noise * _grain()[top : top + FILM_SIZE, left : left + FILM_SIZE]
    return Image.fromarray(noisy.clip(0, 255).astype(np.uint8))


def _pose(pixels: NDArray[np.uint8], technique: Technique) -> Image.Image:
    """Shift, scale and turn the body's frame, and enlarge it to a film."""
    margin = SIDE // 8  # the body goes on beyond the canvas
    padded = Image.fromarray(np.pad(pixels, margin, mode="edge"))
    angle = math.radians(technique.rotation)
    cos, sin = math.cos(angle) / technique.scale, math.sin(angle) / technique.scale
    x, y = (margin + SIDE * (0.5 - shift) for shift in technique.shift)
    matrix = (cos, sin, x - (cos + sin) * SIDE / 2, -sin, cos, y - (cos - sin) * SIDE / 2)
    posed = padded.transform((SIDE, SIDE), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)
    return posed.resize((FILM_SIZE, FILM_SIZE), Image.Resampling.BILINEAR)


@cache
def _grain() -> Layer:
    """Each film takes its own window of this noise, which is far cheaper than drawing it afresh."""
    return np.random.default_rng(0).standard_normal((2 * FILM_SIZE, 2 * FILM_SIZE), dtype=np.float32)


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


# Each finding's strength, from 0 to 1, before it is confined to the lungs.
APPEARANCE: dict[str, Callable[[Anatomy, Lesion], Layer]] = {
    "consolidation": _consolidation,
    "edema": _edema,
    "pleural_effusion": _effusion,
    "pneumonia": _pneumonia,
    "pneumothorax": _pneumothorax,
}
