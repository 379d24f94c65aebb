"""Build the tokenizer and the network that stage 1 starts from."""

import torch

from mrid.bundle.bundle import CONFIG, Bundle
from mrid.console import say
from mrid.devices import choose_device
from mrid.model.building import inherit
from mrid.model.image_encoder import check_image_encoder
from mrid.params.schema import Params
from mrid.project import paths
from mrid.seeds import stable_hash
from mrid.training.basis_fitting import fit_basis
from mrid.training.samples import split_texts
from stages._features import open_features
from stages._models import new_bundle
from stages._studies import read_studies


def main(params: Params) -> None:
    shape = check_image_encoder(str(paths.IMAGE_ENCODER), None, params.images.crop, params.model.patch_pool)
    torch.manual_seed(stable_hash(params.seed, "initialise"))
    training = split_texts(*read_studies(), "train")
    bundle = new_bundle(params, training, shape, paths.IMAGE_ENCODER)
    network = bundle.network
    if (paths.SINGLE_IMAGE_MODEL / CONFIG).is_file():
        pretrained = Bundle.load(paths.SINGLE_IMAGE_MODEL)
        inherit(network, pretrained.network)
        used = {"stage0": pretrained.record.parameters["stage0"]}
        bundle.record = bundle.record.extended(used, pretrained.record.metrics)
    if network.basis:
        device = choose_device(params.runtime.device)
        fit_basis(network.basis, open_features(bundle, params.features, device), training, device)
    bundle.save(paths.INITIAL_MODEL)
    say(f"{sum(weight.numel() for weight in network.parameters()):,} trainable weights.")
