"""Where a project's image features come from."""

import torch

from mrid.images.store import ImageStore
from mrid.model.bundle import Bundle
from mrid.model.devices import choose_dtype
from mrid.model.feature_cache import FeatureCache
from mrid.params.training import FeatureParams
from mrid.project import paths
from mrid.training.films import CachedFilms, FilmSource, LiveFilms


def open_films(bundle: Bundle, features: FeatureParams, device: torch.device) -> FilmSource:
    if features.cache:
        return CachedFilms(FeatureCache(paths.FEATURES))
    encoder = bundle.load_image_encoder().cast(device, choose_dtype(features.precision, device))
    return LiveFilms(ImageStore(paths.IMAGES), encoder, bundle.images)
