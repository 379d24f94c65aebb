"""Where a step gets its image features: from the frozen encoder, or from the cache.

`load` runs on the host ahead of the step, and `encode` on the device within it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mrid.images.store import ImageStore, Pair
from mrid.images.transforms import augment, center_crop, random_augmentation
from mrid.model.extensions.clinical_context import NO_CONTEXT, ClinicalContext
from mrid.model.extensions.history import Timing
from mrid.model.image_encoder import ImageEncoder
from mrid.model.network import ImageFeatures
from mrid.params.data import ImageParams
from mrid.training.feature_cache import FeatureCache, patient_augmentation

Randoms = Sequence[np.random.Generator] | None
NO_PRIORS = torch.zeros(0, dtype=torch.long)


class ImageBatch(NamedTuple):
    values: Tensor  # pixels or features: the B current films, the P priors, then any earlier films
    views: Tensor  # for each of those
    paired: Tensor  # [P] the current film that each prior belongs to
    timing: Timing | None = None

    def as_films(self, features: Tensor) -> ImageFeatures:
        past = [len(self.paired), len(self.timing.earlier_slots) if self.timing else 0]
        current, prior, earlier = features.split([len(features) - sum(past), *past])
        return ImageFeatures(current, prior, self.paired, earlier, self.timing)


@dataclass(frozen=True)
class OnlineFeatures:
    store: ImageStore
    encoder: ImageEncoder
    images: ImageParams

    def load(self, pairs: Sequence[Pair], randoms: Randoms, backgrounds: Sequence[ClinicalContext] = ()) -> ImageBatch:
        """A study's films share one view, drawn from its generator; with no generators, the plain one."""
        image_ids, owners, paired, timing = _arrange(pairs, backgrounds)
        plain = [center_crop(self.images)] * len(pairs)
        views = np.stack([random_augmentation(self.images, random) for random in randoms] if randoms else plain)[owners]
        pixels = self.store.read(image_ids)
        return ImageBatch(torch.from_numpy(pixels), torch.from_numpy(views), paired, timing)

    def load_two_views(self, films: Sequence[tuple[str, str]]) -> ImageBatch:
        """Each (film, patient) plain and then moved."""
        pixels = self.store.read([film for film, _ in films]).repeat(2, axis=0)
        views = np.stack([patient_augmentation(self.images, patient, view) for _, patient in films for view in (0, 1)])
        return ImageBatch(torch.from_numpy(pixels), torch.from_numpy(views), NO_PRIORS)

    def encode(self, loaded: ImageBatch) -> ImageFeatures:
        return loaded.as_films(self.encoder(augment(loaded.values, loaded.views, self.images.crop)))

    def encode_masked(self, loaded: ImageBatch, hidden_patches: Tensor) -> Tensor:
        """The features of the current films that have a prior, with some patches painted out."""
        crops = augment(loaded.values[loaded.paired], loaded.views[loaded.paired], self.images.crop)
        return self.encoder(crops, hidden_patches)


class CachedFeatures:
    def __init__(self, cache: FeatureCache) -> None:
        self._cache = cache

    def load(self, pairs: Sequence[Pair], randoms: Randoms, backgrounds: Sequence[ClinicalContext] = ()) -> ImageBatch:
        image_ids, owners, paired, timing = _arrange(pairs, backgrounds)
        drawn = [random.integers(self._cache.views) for random in randoms] if randoms else [0] * len(pairs)
        views = np.array(drawn)[owners]
        features = self._cache.read(image_ids, views.tolist())
        return ImageBatch(features, torch.from_numpy(views), paired, timing)

    def load_two_views(self, films: Sequence[tuple[str, str]]) -> ImageBatch:
        views = [0, 1] * len(films)
        features = self._cache.read([film for film, _ in films for _ in range(2)], views)
        return ImageBatch(features, torch.tensor(views), NO_PRIORS)

    def encode(self, loaded: ImageBatch) -> ImageFeatures:
        return loaded.as_films(loaded.values)

    def encode_masked(self, loaded: ImageBatch, hidden_patches: Tensor) -> Tensor:
        raise ValueError("Cached features cannot be masked before the encoder.")


FeatureSource = OnlineFeatures | CachedFeatures


def _arrange(
    pairs: Sequence[Pair], backgrounds: Sequence[ClinicalContext]
) -> tuple[list[str], np.ndarray, Tensor, Timing | None]:
    """The films in order, the pair that each belongs to, and `paired` and `timing`."""
    priors = [(prior, row) for row, (_, prior) in enumerate(pairs) if prior is not None]
    known = [backgrounds[row] if backgrounds else NO_CONTEXT for _, row in priors]
    earlier = [(film, row) for (_, row), one in zip(priors, known, strict=True) for film, _ in one.earlier]
    image_ids, owners = zip(*((current, row) for row, (current, _) in enumerate(pairs)), *priors, *earlier, strict=True)
    paired = torch.tensor([row for _, row in priors], dtype=torch.long)
    return list(image_ids), np.array(owners), paired, Timing.of(known) if priors else None
