"""The frozen encoder's features, computed once for a few views of each film."""

import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mrid.console import gigabytes, say, track
from mrid.errors import MridError
from mrid.files import DIGEST, read_json, write_json
from mrid.images.rows import RowReader, RowWriter
from mrid.images.store import ImageStore
from mrid.images.transforms import center_crop, random_augmentation
from mrid.model.image_encoder import ImageEncoder
from mrid.params.data import ImageParams
from mrid.seeds import random_for

INDEX = "index.json"
DTYPE = np.dtype(np.float16)
BATCH_SIZE = 32


class Film(NamedTuple):
    image_id: str
    patient_id: str
    views: int


class FeatureCache:
    def __init__(self, folder: Path) -> None:
        self._rows = RowReader(folder)
        index = read_json(folder / INDEX)
        self.views: int = index["views"]
        self._first_rows: dict[str, int] = index["first_rows"]

    def read(self, image_ids: Sequence[str], views: Sequence[int]) -> Tensor:
        """View 0 is the plain one, and the only one that a validation film has."""
        rows = [self._first_rows[image_id] + view for image_id, view in zip(image_ids, views, strict=True)]
        return torch.from_numpy(self._rows.read(rows))


def cache_bytes(rows: int, shape: tuple[int, int]) -> int:
    return rows * shape[0] * shape[1] * DTYPE.itemsize


def write_feature_cache(
    folder: Path, films: Sequence[Film], store: ImageStore, encoder: ImageEncoder, images: ImageParams
) -> None:
    rows = [(film, view) for film in films for view in range(film.views)]
    shape = encoder.output_shape(images.crop)
    folder.mkdir(parents=True, exist_ok=True)
    needed, free = cache_bytes(len(rows), shape), shutil.disk_usage(folder).free
    say(f"The feature cache takes {gigabytes(needed)}, and as much again in DVC's cache.")
    if needed > free:
        raise MridError(f"Only {gigabytes(free)} is free. Lower features.views, or set features.cache to false.")

    digest = hashlib.blake2b()
    starts = range(0, len(rows), BATCH_SIZE)
    with RowWriter(folder, shape, DTYPE) as writer:
        for start in track(starts, "Encoding films", len(starts)):
            batch = rows[start : start + BATCH_SIZE]
            views = np.stack([patient_augmentation(images, film.patient_id, view) for film, view in batch])
            encoded = encoder.encode(store.read(film.image_id for film, _ in batch), views, images.crop)
            features = encoded.to("cpu", torch.float16).numpy()
            writer.append(features)
            digest.update(features.tobytes())
    first_rows = {film.image_id: row for row, (film, view) in enumerate(rows) if view == 0}
    write_json(folder / INDEX, {"views": max(film.views for film in films), "first_rows": first_rows})
    digest.update((folder / INDEX).read_bytes())
    (folder / DIGEST).write_text(digest.hexdigest())


def patient_augmentation(images: ImageParams, patient_id: str, view: int) -> np.ndarray:
    """A patient's films share each view, so that augmentation does not look like change."""
    return random_augmentation(images, random_for("cached view", patient_id, view)) if view else center_crop(images)
