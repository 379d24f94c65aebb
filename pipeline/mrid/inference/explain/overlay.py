"""Laying a map of patches over the part of a film that the model sees."""

import numpy as np
from matplotlib import colormaps
from PIL import Image

from mrid.images.transforms import Geometry, center_crop

STRONGEST_TINT = 0.6


def seen_part(film: np.ndarray, images: Geometry) -> np.ndarray:
    """The centre crop of a square film, at whatever resolution it was read."""
    scale = len(film) / images.size
    start, side = round(center_crop(images)[1] * scale), round(images.crop * scale)
    return film[start : start + side, start : start + side]


def enlarge(patches: np.ndarray, side: int) -> np.ndarray:
    """A smooth map [side, side], stretched to 0..1. A flat one is all 0."""
    if (spread := np.ptp(patches)) == 0:
        return np.zeros((side, side), dtype=np.float32)
    picture = Image.fromarray(((patches - patches.min()) / spread).astype(np.float32))
    smooth = np.asarray(picture.resize((side, side), Image.Resampling.BICUBIC)).clip(min=0)
    return smooth / smooth.max()


def peak(patches: np.ndarray, side: int) -> tuple[int, int]:
    """The row and column of the hottest pixel as drawn."""
    return divmod(int(enlarge(patches, side).argmax()), side)


def overlay(film: np.ndarray, patches: np.ndarray) -> np.ndarray:
    """A grey crop as uint8 RGB, tinted from clear through red to yellow."""
    heat = enlarge(patches, len(film))
    colour, tint = 255 * colormaps["autumn"](heat**2)[..., :3], STRONGEST_TINT * heat[..., None]
    return (film[..., None] * (1 - tint) + colour * tint).round().astype(np.uint8)
