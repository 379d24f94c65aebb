"""A model and data small enough for any test. Every size differs, so that a mixed-up axis cannot pass."""

from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
import pandas as pd
import torch

from mrid.bundle.bundle import Bundle
from mrid.bundle.schema import ImageConfig
from mrid.distributed import DistributedContext
from mrid.findings.heads import FindingHeads
from mrid.findings.states import HeadsConfig
from mrid.model.building import build_network
from mrid.model.image_encoder import ImageEncoder
from mrid.model.inputs import ClinicalContext, Study, Timeline
from mrid.seeds import random_for
from mrid.text.masking import WordMasker, masking_table
from mrid.training.curriculum import CurriculumStage, StageData
from mrid.training.features import OnlineFeatures
from mrid.training.loop import Trainer
from mrid.training.samples import Sample
from mrid.training.starting_model import add_decoder
from tests.settings import model_params, objective_params, stage_params, train_params

IMAGES = ImageConfig(size=52, crop=48, rotation=10)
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
SAMPLES = [Sample(Study(f"film{n}", None if n in (5, 7) else f"prior{n}"), text) for n, text in enumerate(TEXTS)]
EVERYTHING = {"priors": 3, "intervals": True, "prior_report": True, "indication": True, "context_tokens": 5}
CONTEXTS = [ClinicalContext(n + 1.0, (("a", 20.0), ("b", 90.0))[: n % 3], TEXTS[n - 1], "Pneumonia") for n in range(8)]
INFORMED = [
    Sample(study._replace(context=context) if study.prior_image_id else study, text)
    for (study, text, _), context in zip(SAMPLES, CONTEXTS, strict=True)
]
HEADS = HeadsConfig(
    findings=("edema", "pleural_effusion", "cardiomegaly", "no_finding"),
    with_side=("pleural_effusion",),
    with_direction=("edema", "pleural_effusion"),
    with_stable=("edema", "pleural_effusion"),
)
ALL_FIVE = stage_params(mrm=1, midm=0.5, irc=1, irm=1, rg=0.5)
DECODERS = TemporaryDirectory()
ALONE = DistributedContext(torch.device("cpu"))


class NoiseFilms:
    def read(self, image_ids):
        return np.stack([random_for(name).integers(256, size=(52, 52), dtype=np.uint8) for name in image_ids])


def tiny_bundle(folder=None, heads=None, **changes):
    """With a folder for its image encoder, it can be saved and can predict."""
    torch.manual_seed(0)
    sizes = {"width": 24, "heads": 2, "text_layers": 2, "dual_layers": 2, "projection_width": 14, "max_tokens": 20}
    params = model_params(**sizes | {"dropout": 0.0} | changes)
    network, tokenizer = build_network(
        params, (TOKENS, IMAGE_WIDTH), TEXTS, state_findings=heads.findings if heads else ()
    )
    with torch.no_grad():  # norms and biases start alike, which would hide a mix-up between them
        for weight in network.parameters():
            weight += 0.05 * torch.randn_like(weight)
    if folder:
        tiny_encoder(heads).save(folder)
    bundle = Bundle(network.eval(), tokenizer, IMAGES, folder or Path())
    if params.decoder:
        add_decoder(bundle, params.decoder, Path(mkdtemp(dir=DECODERS.name)))
        for weight in bundle.decoder_weights.values():  # an adapter starts at zero
            weight += 0.05 * torch.randn_like(weight)
    return bundle


def tiny_encoder(heads=None):
    torch.manual_seed(1)
    encoder = ImageEncoder.load("random", 1)
    if heads:
        encoder.heads = FindingHeads(heads, IMAGE_WIDTH)
        for weight in encoder.heads.parameters():
            weight.data += 0.3 * torch.randn_like(weight)
    return encoder.requires_grad_(False).eval()


def tiny_features(device="cpu"):
    return OnlineFeatures(NoiseFilms(), tiny_encoder().to(device), IMAGES)


def tiny_trainer(stage=ALL_FIVE, samples=SAMPLES, distributed=ALONE, objectives=None, model=None, bundle=None, **train):
    train = train_params(**{"batch_size": 8, "precision": "fp32", "learning_rate": 1e-2} | train)
    data = StageData(tiny_features(distributed.device), WordMasker(masking_table(TEXTS)), samples, SAMPLES[:5])
    objectives = objective_params(**objectives or {})
    task = CurriculumStage(bundle or tiny_bundle(**model or {}), data, stage, train, objectives, distributed, seed=0)
    return Trainer("stage", task, train, distributed, seed=0)


def gradients(module):
    return {name: weight.grad.clone() for name, weight in module.named_parameters() if weight.grad is not None}


def no_timeline():
    return Timeline(pd.DataFrame(), tiny_bundle().network.config)
