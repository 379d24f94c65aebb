"""Where a step gets its image features: from the frozen encoder, or from a cache of them.

`load` runs on the host ahead of the step, and `encode` on the device within it.
"""

import hashlib
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from mrid.console import gigabytes, say, track
from mrid.devices import choose_device, frozen_dtype
from mrid.errors import MridError
from mrid.files import DIGEST, read_json, write_json
from mrid.images.store import ImageStore, RowReader, RowWriter
from mrid.images.transforms import Geometry, augment, center_crop, random_augmentation
from mrid.model.image_encoder import ImageEncoder
from mrid.model.inputs import FilmOrder, Study
from mrid.model.network import ImageFeatures
from mrid.params.schema import Params
from mrid.seeds import random_for
from mrid.sources.stored import load_studies
from mrid.workspace import Workspace

INDEX, SCORES = "index.json", "scores.npy"
DTYPE = np.dtype(np.float16)
BATCH_SIZE = 32

# One for each study, from which its films get one augmentation. With none, the films are plain.
Randoms = Sequence[np.random.Generator] | None


class CachedFilm(NamedTuple):
    image_id: str
    patient_id: str
    augmentations: int


class FeatureCache:
    """The frozen encoder's features, computed once for a few augmentations of each film."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._rows = folder, RowReader(folder)
        index = read_json(folder / INDEX)
        self.augmentations: int = index["augmentations"]
        self._first_rows: dict[str, int] = index["first_rows"]

    def read(self, image_ids: Sequence[str], augmentations: Sequence[int]) -> Tensor:
        """Augmentation 0 is the plain film, and the only one that a validation film has."""
        rows = [self._first_rows[film] + number for film, number in zip(image_ids, augmentations, strict=True)]
        return torch.from_numpy(self._rows.read(rows))

    def scores(self) -> dict[str, Tensor]:
        """The finding heads' scores [K, 4] for each plain film, if the encoder has heads."""
        return dict(zip(self._first_rows, torch.from_numpy(np.load(self._folder / SCORES)), strict=True))


def cache_bytes(rows: int, shape: tuple[int, int]) -> int:
    return rows * shape[0] * shape[1] * DTYPE.itemsize


def cache_cohort(params: Params, workspace: Workspace) -> None:
    """Each training film under `features.views` augmentations, and each validation film plain."""
    device = choose_device(params.runtime.device)
    encoder = ImageEncoder.load_saved(workspace.image_encoder).cast(
        device, frozen_dtype(params.features.precision, device)
    )
    store, images = ImageStore(workspace.images), load_studies(workspace.source)[0]
    images = images[images["image_id"].isin(store.ids) & images["split"].isin(["train", "val"])]
    augmentations = np.where(images["split"] == "train", params.features.views, 1).tolist()
    films = list(map(CachedFilm, images["image_id"], images["patient_id"], augmentations))
    write_feature_cache(workspace.features, films, store, encoder, params.images)


def write_feature_cache(
    folder: Path, films: Sequence[CachedFilm], store: ImageStore, encoder: ImageEncoder, images: Geometry
) -> None:
    rows = [(film, number) for film in films for number in range(film.augmentations)]
    shape = encoder.output_shape(images.crop)
    folder.mkdir(parents=True, exist_ok=True)
    needed, free = cache_bytes(len(rows), shape), shutil.disk_usage(folder).free
    say(f"The feature cache takes {gigabytes(needed)}, and as much again in DVC's cache.")
    if needed > free:
        raise MridError(f"Only {gigabytes(free)} is free. Lower features.views, or set features.cache to false.")

    digest, scores = hashlib.blake2b(), []
    starts = range(0, len(rows), BATCH_SIZE)
    with RowWriter(folder, shape, DTYPE) as writer:
        for start in track(starts, "Encoding films", len(starts)):
            batch = rows[start : start + BATCH_SIZE]
            drawn = np.stack([patient_augmentation(images, film.patient_id, number) for film, number in batch])
            encoded = encoder.encode(store.read(film.image_id for film, _ in batch), drawn, images.crop)
            features = encoded.features.to("cpu", torch.float16).numpy()
            writer.append(features)
            digest.update(features.tobytes())
            if encoded.scores is not None:
                scores.append(encoded.scores.cpu().numpy()[[number == 0 for _, number in batch]])
    if scores:
        np.save(folder / SCORES, np.concatenate(scores))
        digest.update((folder / SCORES).read_bytes())
    first_rows = {film.image_id: row for row, (film, number) in enumerate(rows) if number == 0}
    write_json(folder / INDEX, {"augmentations": max(film.augmentations for film in films), "first_rows": first_rows})
    digest.update((folder / INDEX).read_bytes())
    (folder / DIGEST).write_text(digest.hexdigest())


def patient_augmentation(images: Geometry, patient_id: str, number: int) -> np.ndarray:
    """A patient's films share each augmentation, so that it does not look like change."""
    return random_augmentation(images, random_for("cached view", patient_id, number)) if number else center_crop(images)


class ImageBatch(NamedTuple):
    values: Tensor  # pixels or features, in `FilmOrder`
    augmentations: Tensor  # for each of those
    studies: int
    paired: Tensor  # the study that each prior belongs to

    @classmethod
    def of(cls, values: Tensor, augmentations: np.ndarray, studies: Sequence[Study], order: FilmOrder) -> Self:
        return cls(values, torch.from_numpy(augmentations), len(studies), torch.tensor(order.paired, dtype=torch.long))


@dataclass(frozen=True)
class OnlineFeatures:
    store: ImageStore
    encoder: ImageEncoder
    images: Geometry

    def load(self, studies: Sequence[Study], randoms: Randoms) -> ImageBatch:
        order, plain = FilmOrder.of(studies), [center_crop(self.images)] * len(studies)
        drawn = np.stack([random_augmentation(self.images, random) for random in randoms] if randoms else plain)
        return ImageBatch.of(torch.from_numpy(self.store.read(order.image_ids)), drawn[order.owners], studies, order)

    def encode(self, images: ImageBatch) -> ImageFeatures:
        encoded = self.encoder(augment(images.values, images.augmentations, self.images.crop))
        return ImageFeatures.split(encoded.features, images.studies, images.paired)

    def encode_masked(self, images: ImageBatch, hidden_patches: Tensor) -> Tensor:
        """The features of the current films that have a prior, with some patches painted out."""
        crops = augment(images.values[images.paired], images.augmentations[images.paired], self.images.crop)
        return self.encoder(crops, hidden_patches).features


@dataclass(frozen=True)
class CachedFeatures:
    cache: FeatureCache

    def load(self, studies: Sequence[Study], randoms: Randoms) -> ImageBatch:
        order = FilmOrder.of(studies)
        drawn = [random.integers(self.cache.augmentations) for random in randoms] if randoms else [0] * len(studies)
        numbers = np.array(drawn)[order.owners]
        return ImageBatch.of(self.cache.read(order.image_ids, numbers.tolist()), numbers, studies, order)

    def encode(self, images: ImageBatch) -> ImageFeatures:
        return ImageFeatures.split(images.values, images.studies, images.paired)

    def encode_masked(self, images: ImageBatch, hidden_patches: Tensor) -> Tensor:
        raise ValueError("Cached features cannot be masked before the encoder.")


FeatureSource = OnlineFeatures | CachedFeatures
