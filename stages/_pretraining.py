"""Stage 0, when it is on."""

from pathlib import Path

import pandas as pd
import torch

from mrid.distributed import init_distributed
from mrid.images.store import ImageStore
from mrid.locations import locate_weights
from mrid.model.image_encoder import ImageEncoder
from mrid.params.schema import Params
from mrid.project import paths
from mrid.project.resume import resume_folder
from mrid.seeds import stable_hash
from mrid.text.masking import WordMasker
from mrid.training.curriculum import SingleImageStage, StageData, single_image_params
from mrid.training.curve import write_curve
from mrid.training.features import OnlineFeatures
from mrid.training.samples import forward_samples, split_texts
from stages._models import new_bundle
from stages._studies import read_studies
from stages._training import fit_stage


def pretrain(params: Params) -> None:
    distributed = init_distributed(params.runtime.device, params.runtime.bf16_gradients)
    model = single_image_params(params.model)
    torch.manual_seed(stable_hash(params.seed, "stage0"))
    name = locate_weights(model.image_encoder, paths.project_root())
    encoder = ImageEncoder.load(name, model.image_layers, model.patch_pool)
    pairs, reports = read_studies()
    studies, shape = split_texts(pairs, reports, "train"), encoder.output_shape(params.images.crop)
    bundle = new_bundle(params.model_copy(update={"model": model}), studies, shape, Path())
    bundle.record = bundle.record.model_copy(update={"pairs": 0})
    bundle.network.recompute_activations(params.runtime.activation_checkpointing)

    singles = pairs.assign(prior_image_id=None)
    training, validation = (forward_samples(singles, reports, split, single_studies=True) for split in ("train", "val"))
    features = OnlineFeatures(ImageStore(paths.IMAGES), encoder, params.images)
    data = StageData(features, WordMasker(pd.read_parquet(paths.MASKING), bundle.vocabulary), training, validation)
    settings = params.stage0, params.train, params.objectives, distributed, params.seed
    task = SingleImageStage(encoder, bundle, data, *settings)
    with resume_folder("stage0", params, distributed) as folder:
        curve = fit_stage("stage0", task, bundle, params, distributed, folder)
        if distributed.is_main_process:
            bundle.image_encoder_folder = folder / "image_encoder"
            encoder.save(bundle.image_encoder_folder)
            bundle.save(paths.SINGLE_IMAGE_MODEL)
            write_curve(curve, paths.CURVE_FILES["stage0"])
