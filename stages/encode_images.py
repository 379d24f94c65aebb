"""Run the frozen encoder once over the training and validation films, if `features.cache` asks for that."""

import numpy as np

from mrid.devices import choose_device, frozen_dtype
from mrid.files import write_text
from mrid.images.store import ImageStore
from mrid.model.image_encoder import ImageEncoder
from mrid.params.schema import Params
from mrid.sources.stored import load_studies
from mrid.training.features import CachedFilm, write_feature_cache
from mrid.workspace import Workspace


def main(params: Params, workspace: Workspace) -> None:
    if not params.features.cache:
        write_text(workspace.features / "NOT_CACHED.txt", "features.cache is false.\n")
        return

    device = choose_device(params.runtime.device)
    encoder = ImageEncoder.load_saved(workspace.image_encoder).cast(
        device, frozen_dtype(params.features.precision, device)
    )
    store, images = ImageStore(workspace.images), load_studies(workspace.source)[0]
    images = images[images["image_id"].isin(store.ids) & images["split"].isin(["train", "val"])]
    augmentations = np.where(images["split"] == "train", params.features.views, 1).tolist()
    films = list(map(CachedFilm, images["image_id"], images["patient_id"], augmentations))
    write_feature_cache(workspace.features, films, store, encoder, params.images)
