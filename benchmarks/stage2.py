"""A stage 2 step of the paper preset in fp32: how much of the machine's matrix throughput is useful arithmetic."""

import tempfile
from pathlib import Path

import numpy as np
import torch

from benchmarks.arithmetic import step_operations
from benchmarks.harness import BERT, DEVICE, IMAGE_TOKENS, VIT, alternate, openi_reports, peak_gigabytes
from mrid.files import write_json
from mrid.images.rows import RowWriter
from mrid.images.store import IDS_NAME, ImageStore
from mrid.model.building import build_network
from mrid.model.bundle import Bundle
from mrid.model.image_encoder import ImageEncoder
from mrid.model.world import World
from mrid.project.settings import preset_params
from mrid.text.masking import WordMasker, masking_table
from mrid.training.batches import Batch
from mrid.training.curriculum import CurriculumStage
from mrid.training.films import LiveFilms
from mrid.training.loop import Trainer
from mrid.training.samples import Sample

PARAMS = preset_params("paper", {"model.text_encoder": BERT, "train.precision": "fp32"})
FILMS, MATRIX_SIDE = 64, 4096
PASSES = 2  # in fp32 with no recomputation, all 32 samples at once need more than 24 GB
MIMIC_TRAINING_PAIRS = 92_374  # Longitudinal-MIMIC's; reversal can at most double them in stages 1 and 2


def prepare(reports: list[str], passes: int) -> tuple[Trainer, list[Batch]]:
    """A trainer that has taken one small step, so that the optimiser's state exists, and a whole step's batches."""
    world = World(DEVICE)
    torch.manual_seed(0)
    network, tokenizer = build_network(PARAMS.model, (IMAGE_TOKENS, 768), [])
    samples = [Sample(str(row % FILMS), str((row + 1) % FILMS), text) for row, text in enumerate(reports)]
    with tempfile.TemporaryDirectory() as folder:
        films = LiveFilms(_noise(Path(folder), PARAMS.images.size), ImageEncoder.load(VIT).to(DEVICE), PARAMS.images)
        bundle, masker = Bundle(network, tokenizer, PARAMS.images, Path()), WordMasker(masking_table(reports))
        stage = CurriculumStage(
            bundle, films, masker, samples, [], PARAMS.stage2, PARAMS.train, PARAMS.objectives, world
        )
        trainer = Trainer("stage2", stage, PARAMS.train, world, PARAMS.seed)
        trainer.step(stage.maker.for_step(samples[:2], 1, world, seed=0), PARAMS.train.learning_rate)
        return trainer, stage.maker.for_step(samples[: PARAMS.train.batch_size], passes, world, seed=1)


def time_step(trainer: Trainer, batches: list[Batch]) -> float:
    return alternate({"step": lambda: trainer.step(batches, PARAMS.train.learning_rate)}, rounds=1)["step"]


def run() -> dict[str, float]:
    if not (reports := openi_reports()):
        return {}
    trainer, batches = prepare(reports, PASSES)
    before = _matrix_throughput()
    seconds = time_step(trainer, batches)
    throughput = max(before, _matrix_throughput())

    lengths = [length for batch in batches for length in batch.texts.layout.real.sum(dim=1).tolist()]
    stages = (PARAMS.stage1, PARAMS.stage2, PARAMS.stage3, PARAMS.stage4)
    operations = [
        step_operations(trainer.task.network.config, s.weights, lengths, batches[0].totals.masked_pieces)
        for s in stages
    ]
    passes = [s.epochs * (2 if s.reversed else 1) * MIMIC_TRAINING_PAIRS / len(lengths) for s in stages]
    return {
        "stage2_utilisation": operations[1] / seconds / throughput,
        "stage2_seconds": seconds,
        "stage2_useful_teraflop": operations[1] / 1e12,
        "stage2_matrix_gigaflops": throughput / 1e9,
        "stage2_peak_gigabytes": peak_gigabytes(),
        "curriculum_exaflop": float(np.dot(operations, passes)) / 1e18,
    }


def _matrix_throughput() -> float:
    """Operations per second of the best of five large square products."""
    left, right, out = torch.randn(3, MATRIX_SIDE, MATRIX_SIDE, device=DEVICE)
    timings = [alternate({"mm": lambda: torch.mm(left, right, out=out)}, rounds=1)["mm"] for _ in range(5)]
    return 2 * MATRIX_SIDE**3 / min(timings)


def _noise(folder: Path, size: int) -> ImageStore:
    with RowWriter(folder, (size, size), np.uint8) as writer:
        writer.append(np.random.default_rng(0).integers(256, size=(FILMS, size, size), dtype=np.uint8))
    write_json(folder / IDS_NAME, [str(film) for film in range(FILMS)])
    return ImageStore(folder)
