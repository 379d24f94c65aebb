"""Build the tokenizer and the network that stage 1 starts from."""

import torch

from mrid.bundle.bundle import CONFIG, Bundle
from mrid.console import say
from mrid.findings.states import HeadsConfig
from mrid.model.building import inherit
from mrid.model.image_encoder import check_image_encoder
from mrid.params.schema import Params
from mrid.project import paths
from mrid.project.start_from import parent_folder
from mrid.seeds import stable_hash
from mrid.training.samples import split_texts
from stages._child import child_bundle
from stages._models import new_bundle
from stages._studies import read_studies


def main(params: Params) -> None:
    shape = check_image_encoder(str(paths.IMAGE_ENCODER), None, params.images.crop, params.model.patch_pool)
    torch.manual_seed(stable_hash(params.seed, "initialise"))
    training = split_texts(*read_studies(), "train")
    heads = HeadsConfig.read(paths.IMAGE_ENCODER)
    stated = heads.findings if heads and params.findings.state_tokens else ()
    if parent := parent_folder(params):
        bundle = child_bundle(Bundle.load(parent), params, training, stated)
    else:
        bundle = new_bundle(params, training, shape, paths.IMAGE_ENCODER, stated)
    bundle.record = bundle.record.extended(params.model_dump(include={"findings"}), {})
    network = bundle.network
    if (paths.SINGLE_IMAGE_MODEL / CONFIG).is_file():
        pretrained = Bundle.load(paths.SINGLE_IMAGE_MODEL)
        inherit(network, pretrained.network)
        bundle.objective_weights = pretrained.objective_weights
        used = {"stage0": pretrained.record.parameters["stage0"]}
        bundle.record = bundle.record.extended(used, pretrained.record.metrics)
    bundle.save(paths.INITIAL_MODEL)
    say(f"{sum(weight.numel() for weight in network.parameters()):,} trainable weights.")
