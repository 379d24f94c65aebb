"""What stays the same in a patient from visit to visit, drawn from soft shapes in the body's own frame.

X runs from -0.5 (the patient's right, on the viewer's left) to 0.5, and Y from 0 (neck) to 1 (abdomen).
"""

import math
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

Layer = NDArray[Any]  # float32, which NumPy's type stubs lose track of in arithmetic

# Smaller than a film: radiographs are soft, and posing resamples the layers anyway.
SIDE = 176
Y: Layer = ((np.arange(SIDE, dtype=np.float32) + 0.5) / SIDE)[:, None]
X: Layer = Y.T - 0.5
SIGNS = {"right": (-1,), "left": (1,), "bilateral": (-1, 1)}

APEX_OFFSET = 0.085  # from the midline to the top of each lung
CARDIOMEGALY = 0.54  # heart width over chest width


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


@dataclass(frozen=True)
class Anatomy:
    """Lengths are shares of the canvas. Layers are drawn on first use and kept."""

    half_width: float
    apex: float
    dome: float  # the top of the right hemidiaphragm
    left_dome_drop: float
    squareness: float
    heart_ratio: float
    heart_shift: float
    mediastinum: float
    rib_spacing: float
    rib_slope: float
    bone_density: float
    fat: float
    breasts: float
    seed: int

    @classmethod
    def sample(cls, random: Random) -> "Anatomy":
        return cls(
            half_width=random.uniform(0.33, 0.40),
            apex=random.uniform(0.10, 0.14),
            dome=random.uniform(0.68, 0.77),
            left_dome_drop=random.uniform(0.005, 0.04),
            squareness=random.uniform(2.0, 2.6),
            heart_ratio=random.triangular(0.38, 0.60, 0.45),
            heart_shift=random.uniform(0.04, 0.07),
            mediastinum=random.uniform(0.045, 0.068),
            rib_spacing=random.uniform(0.064, 0.078),
            rib_slope=random.uniform(0.07, 0.13),
            bone_density=random.uniform(0.07, 0.13),
            fat=random.betavariate(2, 3),
            breasts=random.choice([0, random.uniform(0.03, 0.09)]),
            seed=random.getrandbits(32),
        )

    @property
    def has_cardiomegaly(self) -> bool:
        return self.heart_ratio > CARDIOMEGALY

    def level(self, share: float) -> float:
        """The Y that lies `share` of the way from the apex to the dome."""
        return self.apex + share * (self.dome - self.apex)

    def diaphragm(self, inspiration: float) -> Layer:
        """The diaphragm's Y in each column."""
        from_crest = np.abs(X) / self.half_width - 0.45
        curve = 0.2 * from_crest**2 + 0.45 * np.maximum(from_crest, 0) ** 4
        return self.dome + inspiration + curve + self.left_dome_drop * inside(X, 0.1)

    @cached_property
    def wall_depth(self) -> Layer:
        """How far inside the rib cage each point lies: 0 on the pleura, 1 deep at the base."""
        across = np.abs(np.abs(X) - APEX_OFFSET) / (self.half_width - APEX_OFFSET)
        up = np.maximum(self.level(0.8) - Y, 0) / (self.level(0.8) - self.apex)
        return 1 - (across**self.squareness + up**self.squareness) ** (1 / self.squareness)

    @cached_property
    def lungs(self) -> Layer:
        """The share of each ray that crosses lung, before the diaphragm cuts it off."""
        column = self.mediastinum + 0.04 * bump(Y - self.level(0.7), 0.3) - 0.015 * bump(Y - self.level(0.1), 0.15)
        beside_spine = inside(np.abs(X) - column - 0.05 * bump(Y - self.apex + 0.03, 0.09), 0.03)
        heart = ellipse(self.heart_shift, self.level(0.9), self.heart_ratio * self.half_width, 0.21)
        aortic_knob = ellipse(self.mediastinum - 0.005, self.level(0.3), 0.04, 0.045)
        pleura = inside(self.wall_depth - 0.01, 0.04) * (0.7 + 0.3 * inside(self.wall_depth - 0.15, 0.3))
        return pleura * beside_spine * (1 - 0.85 * inside(heart, 0.1)) * (1 - 0.8 * inside(aortic_knob, 0.35))

    @cached_property
    def soft_tissue(self) -> Layer:
        outline = self.half_width + 0.05 + 0.07 * self.fat + 0.16 * bump(Y - self.apex - 0.1, 0.25)
        trunk = inside(outline - 0.03 - np.abs(X), 0.09)
        shoulders = inside(Y - self.apex + 0.075 - 0.2 * np.abs(X), 0.09)
        body = np.maximum(trunk * shoulders, inside(0.11 + 0.03 * self.fat - np.abs(X), 0.06))
        thickness = 0.44 + 0.07 * self.fat + 0.16 * inside(Y - 0.5, 0.9) + 0.1 * bump(X, 0.42)
        trachea = bump(X, 0.028) * inside(self.level(0.35) - Y, 0.08)
        stomach = inside(ellipse(0.17, self.dome + 0.12, 0.07, 0.035), 0.8)
        return 0.03 + body * thickness - 0.16 * trachea - 0.25 * (1 - self.fat) * stomach

    @cached_property
    def overlay(self) -> Layer:
        """Bones and breasts, which lie over the lungs whatever is in them."""
        out = np.abs(X) / self.half_width
        cage = inside(self.wall_depth + 0.08, 0.04) * inside(self.dome + 0.12 - Y, 0.25)
        arch = self.rib_slope * (1.6 * (out - 0.3) ** 2 + 0.35 * out**6)
        behind = self._stripes(Y - self.apex - arch) * inside(out - 0.14, 0.12)
        in_front = self._stripes(0.8 * (Y + 0.17 * out**2)) * inside(out - 0.5, 0.4)
        rim = bump(self.wall_depth + 0.035, 0.06)
        spine = inside(0.035 - np.abs(X), 0.02) * (0.9 + 0.7 * self._stripes(1.6 * Y))
        clavicles = bump(Y - self.apex - 0.115 + 0.085 * out - 0.008 * np.sin(7 * out), 0.021) * bump(out - 0.7, 0.85)
        bones = cage * (behind + 0.35 * in_front + 1.2 * rim) + spine + 1.5 * clavicles * inside(out - 0.13, 0.05)
        fold = self.level(0.93) - 3.5 * (np.abs(X) - 0.65 * self.half_width) ** 2
        return self.bone_density * bones + self.breasts * inside(fold - Y, 0.02) * inside(Y - self.level(0.6), 0.25)

    @cached_property
    def vessels(self) -> Layer:
        """Trees that branch and taper from each hilum, from 0 to 1."""
        random = Random(self.seed)
        image = Image.new("L", (SIDE, SIDE))
        pen = ImageDraw.Draw(image)

        def grow(x: float, y: float, angle: float, sign: int, order: int) -> None:
            length = SIDE * random.uniform(0.04, 0.085)
            end = x + sign * length * math.cos(angle), y + length * math.sin(angle)
            pen.line([(x, y), end], fill=55 + 55 * order, width=max(order, 1))
            for turn in (-1, 1) if order else ():
                grow(*end, angle + turn * random.uniform(0.05, 0.5), sign, order - 1)

        for sign in (-1, 1):
            for angle in (-1.15, -0.5, 0.2, 0.8, 1.2):
                x, y = 0.5 + sign * (self.mediastinum + 0.025), self.level(0.5) + 0.02 * angle - 0.012 * sign
                grow(SIDE * x, SIDE * y, angle + random.uniform(-0.15, 0.15), sign, 3)
        return np.asarray(image.filter(ImageFilter.BoxBlur(0.8)), dtype=np.float32) / 255

    @cached_property
    def mottle(self) -> Layer:
        """Smooth noise about 0, which roughens lungs and the edges of opacities."""
        coarse = np.random.default_rng(self.seed).standard_normal((30, 30), dtype=np.float32)
        return np.asarray(Image.fromarray(coarse).resize((SIDE, SIDE), Image.Resampling.BICUBIC))

    def _stripes(self, position: Layer) -> Layer:
        return inside(np.cos(position * (2 * math.pi / self.rib_spacing)) - 0.3, 0.8)
