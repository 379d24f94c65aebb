"""Where a project's image features come from."""

import torch

from mrid.bundle.bundle import Bundle
from mrid.devices import frozen_dtype
from mrid.images.store import ImageStore
from mrid.params.schema import FeatureParams
from mrid.project import paths
from mrid.training.features import CachedFeatures, FeatureCache, FeatureSource, OnlineFeatures


def open_features(bundle: Bundle, features: FeatureParams, device: torch.device) -> FeatureSource:
    if features.cache:
        return CachedFeatures(FeatureCache(paths.FEATURES))
    encoder = bundle.load_image_encoder().cast(device, frozen_dtype(features.precision, device))
    return OnlineFeatures(ImageStore(paths.IMAGES), encoder, bundle.images)
