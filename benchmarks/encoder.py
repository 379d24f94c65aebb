"""A training step of the demo's image encoder, beside a plain loop on the same ResNet, heads, films and losses."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from transformers import ResNetModel

from benchmarks.harness import DEVICE, alternate
from benchmarks.paper_step import FILMS, noise_films
from mrid.devices import to_device
from mrid.distributed import DistributedContext
from mrid.findings.heads import FindingHeads
from mrid.findings.states import HeadsConfig
from mrid.findings.training import UNLABELED, FilmBatch, FindingTask, LabeledFilms, encoder_train_params, mean_surprise
from mrid.images.transforms import augment
from mrid.model.image_encoder import ImageEncoder
from mrid.project.settings import preset_params
from mrid.text.vocabulary import FINDINGS
from mrid.training.loop import Trainer

PARAMS = preset_params("demo")
FILMS_OF_A_PATIENT, ROUNDS = 4, 9


class PlainLoop:
    """The checkpoint as it comes: three channels, the usual memory layout and PyTorch's default optimizer."""

    def __init__(self, heads: FindingHeads) -> None:
        self.resnet, self.heads = ResNetModel.from_pretrained(PARAMS.model.image_encoder), heads
        self.resnet.encoder.stages = self.resnet.encoder.stages[: PARAMS.model.image_layers]
        self.weights = list(torch.nn.ModuleList([self.resnet, heads]).to(DEVICE).train().parameters())
        self.optimizer = torch.optim.AdamW(self.weights)

    def step(self, batch: FilmBatch, encodes_priors_again: bool) -> None:
        batch, heads = to_device(batch, DEVICE), self.heads
        crops = augment(batch.pixels, batch.augmentations, PARAMS.images.crop, batch.zooms)
        scores, (current, prior) = self._scores(crops), batch.pairs
        prior_scores = self._scores(crops[prior]) if encodes_priors_again else scores[prior]
        loss = (
            functional.binary_cross_entropy_with_logits(heads.presence_logits(scores), batch.presence)
            + mean_surprise(heads.side_logits(scores), batch.sides)
            + mean_surprise(heads.direction_logits(scores[current], prior_scores), batch.directions)
        )
        self.optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.weights, 5.0)
        self.optimizer.step()

    def _scores(self, crops: Tensor) -> Tensor:
        grid = self.resnet(crops[:, None].repeat(1, 3, 1, 1)).last_hidden_state
        return self.heads(self.heads.standardize(grid.mean(dim=(2, 3)), grid)[1])


def run() -> dict[str, float]:
    torch.manual_seed(0)
    encoder = ImageEncoder.load(PARAMS.model.image_encoder, PARAMS.model.image_layers, PARAMS.model.patch_pool)
    config = HeadsConfig(findings=FINDINGS, with_side=FINDINGS, with_direction=FINDINGS, with_stable=FINDINGS)
    heads = FindingHeads(config, encoder.backbone.width)
    plain = PlainLoop(deepcopy(heads))
    rows = np.arange(FILMS)
    priors = np.where(rows % FILMS_OF_A_PATIENT, rows - 1, UNLABELED)
    labels = np.random.default_rng(0).integers(2, size=(3, FILMS, len(FINDINGS)))
    films = LabeledFilms(list(map(str, rows)), priors, *labels)
    task = FindingTask(encoder, heads, films, noise_films(PARAMS.images.size), PARAMS.images, PARAMS.findings)
    train = encoder_train_params(PARAMS.findings, "fp32")
    trainer = Trainer("encoder", task, train, DistributedContext(DEVICE), PARAMS.seed)
    batches = task.batches(list(range(train.batch_size)), seed=0)
    contenders: dict[str, Callable[[], object]] = {
        "ours": partial(trainer.step, batches, train.learning_rate),
        "plain": partial(plain.step, batches[0], encodes_priors_again=False),
        "plain_by_pairs": partial(plain.step, batches[0], encodes_priors_again=True),
    }
    seconds = alternate(contenders, ROUNDS)
    return {
        "encoder_step": seconds["plain"] / seconds["ours"],
        "encoder_step_by_pairs": seconds["plain_by_pairs"] / seconds["ours"],
        **{f"encoder_step_{side}_seconds": value for side, value in seconds.items()},
    }
