import numpy as np
import pytest
import torch
from PIL import Image

from mrid.images.transforms import augment, center_crop, random_augmentation
from tests.settings import image_params

PAPER = image_params(size=256, crop=224, rotation=10)
FILM = np.array(
    Image.fromarray(np.random.default_rng(0).integers(256, size=(16, 16), dtype=np.uint8)).resize((256, 256))
)


def viewed(view):
    return augment(torch.tensor(FILM)[None], torch.tensor(np.float32(view))[None], 224)[0].numpy() * 255


def test_the_plain_view_is_the_centre_crop():
    assert viewed(center_crop(PAPER)) == pytest.approx(FILM[16:240, 16:240], abs=0.01)


def test_a_view_is_pillows_rotation_and_then_a_crop():
    expected = np.array(Image.fromarray(FILM).rotate(7, Image.Resampling.BILINEAR).crop((5, 20, 229, 244)))
    assert np.abs(viewed([np.radians(7), 5, 20]) - expected).mean() < 1


def test_random_views_cover_the_papers_ranges():
    random = np.random.default_rng(0)
    views = np.stack([random_augmentation(PAPER, random) for _ in range(2000)])
    assert views.min(axis=0) == pytest.approx([-np.radians(10), 0, 0], abs=0.002)
    assert views.max(axis=0) == pytest.approx([np.radians(10), 32, 32], abs=0.002)
