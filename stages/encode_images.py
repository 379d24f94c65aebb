"""Fix the frozen encoder and, if asked, cache its features."""

import numpy as np
import torch

from mrid.devices import choose_device, choose_dtype
from mrid.hub import locate_weights
from mrid.images.store import ImageStore
from mrid.model.image_encoder import ImageEncoder
from mrid.params.schema import Params
from mrid.project import paths
from mrid.sources.snapshot import load_studies
from mrid.training.feature_cache import Film, write_feature_cache


def main(params: Params) -> None:
    torch.manual_seed(0)  # for a random encoder; `seed` is left out so that runs of several seeds share this stage
    pretrained = paths.SINGLE_IMAGE_MODEL / paths.IMAGE_ENCODER.name
    name = locate_weights(params.model.image_encoder, paths.project_root())
    name = str(pretrained) if pretrained.is_dir() else name
    encoder = ImageEncoder.load(name, params.model.image_layers, params.model.patch_pool)
    encoder.save(paths.IMAGE_ENCODER)
    if not params.features.cache:
        paths.FEATURES.mkdir(exist_ok=True)
        (paths.FEATURES / "NOT_CACHED.txt").write_text("features.cache is false.\n")
        return

    device = choose_device(params.runtime.device)
    encoder.cast(device, choose_dtype(params.features.precision, device))
    store, images = ImageStore(paths.IMAGES), load_studies(paths.SOURCE)[0]
    images = images[images["image_id"].isin(store.ids) & images["split"].isin(["train", "val"])]
    views = np.where(images["split"] == "train", params.features.views, 1).tolist()
    films = list(map(Film, images["image_id"], images["patient_id"], views))
    write_feature_cache(paths.FEATURES, films, store, encoder, params.images)
