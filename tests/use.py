"""A saved model and some films, for the tests that use mrid as its users do."""

import numpy as np
import pydicom
import torch
from PIL import Image

from mrid.bundle.schema import Decoding, Record
from mrid.seeds import random_for
from tests.tiny import tiny_bundle

# Not the defaults, so that a test fails if the bundle's own settings are ignored.
DECODING = Decoding(beams=1, batch_size=3)


def save_model(folder, source="manifest", pairs=6, heads=None):
    """Untrained, but with the image given such weight that different films get different reports."""
    bundle = tiny_bundle(folder.with_name(f"{folder.name}-encoder"), heads)
    with torch.no_grad():
        for layer in bundle.network.text.each_layer():
            layer.cross_attention.output.weight *= 10
    bundle.record = Record(source=source, studies=8, pairs=pairs, generate=DECODING)
    bundle.save(folder)
    return folder


def write_film(path, **tags):
    """Blotches that depend on the file's stem. A .dcm file gets the tags."""
    blotches = Image.fromarray(random_for(path.stem).integers(256, size=(5, 5), dtype=np.uint8))
    picture = blotches.resize((70, 60), Image.Resampling.BICUBIC)
    if path.suffix != ".dcm":
        picture.save(path)
        return path
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.ComputedRadiographyImageStorage
    dataset.set_pixel_data(np.asarray(picture), "MONOCHROME2", 8)
    dataset.update(tags)
    dataset.save_as(path, enforce_file_format=True)
    return path


def write_pair(folder):
    return write_film(folder / "current.png"), write_film(folder / "prior.jpg")
