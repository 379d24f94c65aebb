"""Where a step gets its image features: from the frozen encoder, or from the cache.

`load` runs on the host ahead of the step, and `encode` on the device within it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from mrid.images.store import ImageStore
from mrid.images.transforms import Geometry, augment, center_crop, random_augmentation
from mrid.model.extensions.clinical_context import FilmOrder, Study
from mrid.model.image_encoder import ImageEncoder
from mrid.model.network import ImageFeatures
from mrid.training.feature_cache import FeatureCache

# One for each study, from which its films get one augmentation. With none, the films are plain.
Randoms = Sequence[np.random.Generator] | None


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
