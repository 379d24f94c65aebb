"""Fix the frozen encoder, measure its features on training films and, if asked, cache them."""

import numpy as np
import torch
from safetensors.torch import save_file

from mrid.images.store import ImageStore
from mrid.images.transforms import plain_view
from mrid.model.devices import choose_device, choose_dtype
from mrid.model.difference_start import FeatureStatistics
from mrid.model.feature_cache import BATCH_SIZE, Film, write_feature_cache
from mrid.model.image_encoder import ImageEncoder
from mrid.params.schema import Params
from mrid.project import paths
from mrid.seeds import stable_hash
from mrid.sources.snapshot import load_studies

FILMS_FOR_STATISTICS = 256


def main(params: Params) -> None:
    torch.manual_seed(0)  # for a random encoder; `seed` is left out so that runs of several seeds share this stage
    name = paths.locate_weights(params.model.image_encoder, paths.project_root())
    encoder = ImageEncoder.load(name, params.model.image_layers)
    encoder.save(paths.IMAGE_ENCODER)
    device = choose_device(params.runtime.device)
    encoder.cast(device, choose_dtype(params.features.precision, device))

    store, images = ImageStore(paths.IMAGES), load_studies(paths.SOURCE)[0]
    images = images[images["image_id"].isin(store.ids) & images["split"].isin(["train", "val"])]
    is_training = images["split"] == "train"
    # Only `difference_start` uses the values; otherwise one film gives the shapes.
    count = FILMS_FOR_STATISTICS if params.model.difference_start else 1
    pixels = store.read(sorted(images.loc[is_training, "image_id"], key=stable_hash)[:count])
    features = [
        encoder.encode(batch, np.tile(plain_view(params.images), (len(batch), 1)), params.images.crop).cpu()
        for batch in np.split(pixels, range(BATCH_SIZE, len(pixels), BATCH_SIZE))
    ]
    save_file(FeatureStatistics.of(torch.cat(features))._asdict(), paths.FEATURE_STATISTICS)

    if params.features.cache:
        views = np.where(is_training, params.features.views, 1).tolist()
        films = list(map(Film, images["image_id"], images["patient_id"], views))
        write_feature_cache(paths.FEATURES, films, store, encoder, params.images)
    else:
        paths.FEATURES.mkdir(exist_ok=True)
        (paths.FEATURES / "NOT_CACHED.txt").write_text("features.cache is false.\n")
