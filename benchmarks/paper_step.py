"""Stage 2 at the paper's sizes, ready to be timed. Films and image weights are random, which costs the same."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import ViTConfig, ViTModel

from benchmarks.harness import BERT, DEVICE, alternate
from mrid.bundle.bundle import Bundle
from mrid.bundle.schema import ImageConfig
from mrid.devices import frozen_dtype
from mrid.distributed import DistributedContext
from mrid.files import write_json
from mrid.images.store import IDS_NAME, ImageStore, RowWriter
from mrid.model.backbones.vit import VisionTransformer
from mrid.model.building import build_network
from mrid.model.image_encoder import ImageEncoder
from mrid.model.inputs import Study
from mrid.project.settings import preset_params
from mrid.text.masking import WordMasker, masking_table
from mrid.training.curriculum import CurriculumStage, StageData
from mrid.training.features import OnlineFeatures
from mrid.training.loop import Trainer
from mrid.training.samples import Sample

PARAMS = preset_params("paper", {"model.text_encoder": BERT})
FILMS = 64


def prepare(reports: list[str], precision: str, passes: int = 1, vit: Any = None) -> Trainer[CurriculumStage]:
    """A trainer that has taken one small step, so that the optimizer's state exists. `vit` is ViT-B/16 unless given."""
    distributed = DistributedContext(DEVICE)
    train = PARAMS.train.model_copy(update={"precision": precision, "accumulation": passes})
    torch.manual_seed(0)
    backbone = VisionTransformer(vit or ViTModel(ViTConfig()))
    encoder = ImageEncoder(backbone, {"image_mean": [0.5], "image_std": [0.5]})
    network, tokenizer = build_network(PARAMS.model, encoder.output_shape(PARAMS.images.crop), [])
    samples = [Sample(Study(str(row % FILMS), str((row + 1) % FILMS)), text) for row, text in enumerate(reports)]
    images = ImageConfig(**PARAMS.images.model_dump())
    features = OnlineFeatures(noise_films(images.size), encoder.cast(DEVICE, frozen_dtype(precision, DEVICE)), images)
    data = StageData(features, WordMasker(masking_table(reports)), samples, [])
    bundle = Bundle(network, tokenizer, images, Path())
    stage = CurriculumStage(bundle, data, PARAMS.stage2, train, PARAMS.objectives, distributed, PARAMS.seed)
    trainer = Trainer("stage2", stage, train, distributed, PARAMS.seed)
    trainer.step(stage.maker.for_step(samples[:2], 1, distributed, seed=0), train.learning_rate)
    return trainer


def first_batches(trainer: Trainer[CurriculumStage]) -> list[Any]:
    return trainer.task.batches(list(range(trainer.train.batch_size)), seed=1)


def time_step(trainer: Trainer[CurriculumStage], batches: list[Any]) -> float:
    return alternate({"step": lambda: trainer.step(batches, trainer.train.learning_rate)}, rounds=1)["step"]


def noise_films(size: int) -> ImageStore:
    """The store keeps its file open, so it outlives the folder."""
    with tempfile.TemporaryDirectory() as name:
        with RowWriter(Path(name), (size, size), np.uint8) as writer:
            writer.append(np.random.default_rng(0).integers(256, size=(FILMS, size, size), dtype=np.uint8))
        write_json(Path(name) / IDS_NAME, [str(film) for film in range(FILMS)])
        return ImageStore(Path(name))
