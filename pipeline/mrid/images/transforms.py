"""Section 5.2's rotation and crop, done in one resampling on the model's device."""

from typing import Protocol

import numpy as np
import torch
from PIL import Image, ImageFilter
from torch import Tensor
from torch.nn import functional

from mrid.images.pixels import equalize


class Geometry(Protocol):
    """The sizes at which films are packed and cropped, as a project or a bundle gives them."""

    @property
    def size(self) -> int: ...
    @property
    def crop(self) -> int: ...
    @property
    def rotation(self) -> float: ...


def random_augmentation(images: Geometry, random: np.random.Generator) -> np.ndarray:
    """An angle in radians, and the crop's left and top edges in pixels."""
    left, top = random.integers(images.size - images.crop + 1, size=2)
    return np.array([np.radians(random.uniform(-images.rotation, images.rotation)), left, top], dtype=np.float32)


def center_crop(images: Geometry) -> np.ndarray:
    """The upright centre crop, which evaluation and prediction use."""
    margin = (images.size - images.crop) // 2
    return np.array([0, margin, margin], dtype=np.float32)


def augment(pixels: Tensor, augmentations: Tensor, crop: int, zooms: Tensor | None = None) -> Tensor:
    """Turn and zoom uint8 films [B, size, size] about their centres, then crop to floats [B, crop, crop] in 0..1."""
    size = pixels.shape[-1]
    angle, left, top = augmentations[:, :, None, None].unbind(1)
    centres = torch.arange(crop, device=pixels.device) + 0.5
    x = (left + centres[None, None, :]) * (2 / size) - 1
    y = (top + centres[None, :, None]) * (2 / size) - 1
    grid = torch.stack([angle.cos() * x - angle.sin() * y, angle.sin() * x + angle.cos() * y], dim=-1)
    if zooms is not None:
        grid = grid / zooms[:, None, None, None]
    return functional.grid_sample(pixels[:, None] / 255, grid, align_corners=False)[:, 0]


def flatten_shading(film: np.ndarray, share: float) -> np.ndarray:
    """Take this share of the broad shading out of a film [S, S], as some machines do to bring out fine detail."""
    shading = np.asarray(Image.fromarray(film).filter(ImageFilter.GaussianBlur(len(film) / 16)))
    return equalize((film - share * shading + 255).astype(np.uint16))
