"""A model and data small enough for any test. Every size differs, so that a mixed-up axis cannot pass."""

from pathlib import Path

import numpy as np
import torch

from mrid.bundle.bundle import Bundle
from mrid.distributed import DistributedContext
from mrid.model.building import build_network
from mrid.model.extensions.clinical_context import ClinicalContext
from mrid.model.image_encoder import ImageEncoder
from mrid.seeds import random_for
from mrid.text.masking import WordMasker, masking_table
from mrid.training.curriculum import CurriculumStage
from mrid.training.features import OnlineFeatures
from mrid.training.loop import Trainer
from mrid.training.samples import Sample
from tests.settings import image_params, model_params, objective_params, stage_params, train_params

IMAGES = image_params(size=52, crop=48)
TOKENS, IMAGE_WIDTH = 10, 48
TEXTS = [
    "The left effusion has increased. No pneumothorax.",
    "Edema is improved.",
    "No change in the right basal consolidation. The heart is normal in size. No fracture.",
    "New right pneumothorax. Lungs are otherwise clear.",
    "No pneumothorax. The left effusion has increased.",
    "The lungs are clear.",
    "Pneumonia has resolved, and the effusion is smaller.",
    "Pleural effusion is stable.",
]
SAMPLES = [Sample(f"film{row}", None if row in (5, 7) else f"prior{row}", text) for row, text in enumerate(TEXTS)]
EVERYTHING = {"priors": 3, "intervals": True, "prior_report": True, "indication": True, "context_tokens": 5}
INFORMED = [
    sample._replace(
        background=ClinicalContext(row + 1.0, (("a", 20.0), ("b", 90.0))[: row % 3], TEXTS[row - 1], "Pneumonia")
    )
    if sample.prior_image_id
    else sample
    for row, sample in enumerate(SAMPLES)
]
ALL_FIVE = stage_params(mrm=1, midm=0.5, irc=1, irm=1, rg=0.5)
ALONE = DistributedContext(torch.device("cpu"))


class NoiseFilms:
    def read(self, image_ids):
        return np.stack([random_for(name).integers(256, size=(52, 52), dtype=np.uint8) for name in image_ids])


def tiny_bundle(folder=None, **changes):
    """With a folder for its image encoder, it can be saved and can predict."""
    torch.manual_seed(0)
    sizes = {"width": 24, "heads": 2, "text_layers": 2, "dual_layers": 2, "projection_width": 14, "max_tokens": 20}
    params = model_params(**sizes | {"dropout": 0.0} | changes)
    network, tokenizer = build_network(params, (TOKENS, IMAGE_WIDTH), TEXTS)
    with torch.no_grad():  # norms and biases start alike, which would hide a mix-up between them
        for weight in network.parameters():
            weight += 0.05 * torch.randn_like(weight)
    if folder:
        tiny_encoder().save(folder)
    return Bundle(network.eval(), tokenizer, IMAGES, folder or Path())


def tiny_encoder():
    torch.manual_seed(1)
    return ImageEncoder.load("random", 1)


def tiny_features(device="cpu"):
    return OnlineFeatures(NoiseFilms(), tiny_encoder().to(device), IMAGES)


def tiny_trainer(stage=ALL_FIVE, samples=SAMPLES, distributed=ALONE, objectives=None, model=None, **train):
    train = train_params(**{"batch_size": 8, "precision": "fp32", "learning_rate": 1e-2} | train)
    masker, objectives = WordMasker(masking_table(TEXTS)), objective_params(**objectives or {})
    films, bundle = tiny_features(distributed.device), tiny_bundle(**model or {})
    task = CurriculumStage(bundle, films, masker, samples, SAMPLES[:5], stage, train, objectives, distributed)
    return Trainer("stage", task, train, distributed, seed=0)


def gradients(network):
    return {name: weight.grad.clone() for name, weight in network.named_parameters() if weight.grad is not None}
