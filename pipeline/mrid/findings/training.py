"""Training the image encoder and its heads on each finding's presence, side and direction, as a stand-in for KIA.

Shapes: N films of a split, B of a batch, P of those with their prior in it, K findings, S the packed size.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from mrid.findings.heads import FindingHeads
from mrid.findings.labels import StateTable
from mrid.findings.states import SIDES, HeadsConfig
from mrid.images.store import ImageStore, as_pairs
from mrid.images.transforms import Geometry, augment, flatten_shading, random_augmentation
from mrid.model.image_encoder import ImageEncoder
from mrid.params.schema import FindingParams, Precision, TrainParams
from mrid.seeds import random_for
from mrid.text.labels import LEFT, RIGHT
from mrid.text.vocabulary import DIRECTIONS
from mrid.training.task import Task, Values

UNLABELED = -1

PRESENCE_WEIGHT = 0.25
SIDE_WEIGHT = 0.3


@dataclass(frozen=True)
class LabeledFilms:
    """A split's films, each after its prior. A prior with no report of its own has no labels."""

    image_ids: list[str]
    priors: np.ndarray  # [N] the row of each film's prior, or UNLABELED
    presence: np.ndarray  # [N, K] 0, 1 or UNLABELED
    sides: np.ndarray  # [N, K] an index into SIDES, or UNLABELED
    directions: np.ndarray  # [N, K] an index into DIRECTIONS, or UNLABELED

    @classmethod
    def of(cls, studies: pd.DataFrame, table: StateTable, heads: HeadsConfig) -> Self:
        prior_of = dict(as_pairs(studies["image_id"], studies["prior_image_id"]))
        rows = {film: row for row, film in enumerate(_in_series(prior_of))}
        presence, sides, directions = np.full((3, len(rows), len(heads.findings)), UNLABELED, dtype=np.int8)
        for film, prior in prior_of.items():
            states, row = table.states(film, prior), rows[film]
            presence[row] = [state.present for state in states]
            sides[row] = [SIDES.index(state.side) if state.present and state.side else UNLABELED for state in states]
            directions[row] = [DIRECTIONS.index(state.direction) if state.direction else UNLABELED for state in states]
        priors = np.array([rows.get(prior_of.get(film) or "", UNLABELED) for film in rows], dtype=np.int64)
        return cls(list(rows), priors, presence, sides, directions)

    def __len__(self) -> int:
        return len(self.image_ids)

    def smoothed_presence(self, share: float) -> np.ndarray:
        """[N, K]. Each label is moved by `share` towards its mean over the film's series.

        A report often leaves out a finding that is still there, and the reports around it then know better.
        """
        labels = pd.DataFrame(np.where(self.presence == UNLABELED, np.nan, self.presence))
        in_series = labels.groupby(np.cumsum(self.priors == UNLABELED)).transform("mean")
        return (labels + share * (in_series - labels)).fillna(UNLABELED).to_numpy(np.float32)

    def shuffled_runs(self, random: np.random.Generator, longest: int) -> np.ndarray:
        """Every row once, with neighbours in time kept together, so that one encoding serves two pairs.

        A series is cut into runs of at most `longest` films, so that a batch holds several patients.
        """
        series = np.split(np.arange(len(self)), np.flatnonzero(self.priors == UNLABELED)[1:])
        runs = []
        for rows in series:
            # Cut at another film in each epoch, so that no pair is always parted.
            first = random.integers(1, longest + 1) if len(rows) > longest else len(rows)
            runs += np.split(rows, range(first, len(rows), longest))
        return np.concatenate([runs[index] for index in random.permutation(len(runs))])


def _in_series(prior_of: dict[str, str | None]) -> list[str]:
    """Each first film, followed by all that descend from it."""
    followers: dict[str, list[str]] = {}
    for film, prior in prior_of.items():
        if prior:
            followers.setdefault(prior, []).append(film)
    pending = [film for film in dict.fromkeys([*prior_of, *followers]) if not prior_of.get(film)][::-1]
    ordered = []
    while pending:
        ordered.append(pending.pop())
        pending += followers.get(ordered[-1], [])
    return ordered


class Emphasis(NamedTuple):
    direction_weight: float
    longest_run: int  # films of one patient that stay together


GRADED = Emphasis(direction_weight=1.0, longest_run=8)
# Directions that only repeat the labels of presence add little, so a batch does better with more patients.
UNGRADED = Emphasis(direction_weight=0.3, longest_run=2)


class FilmBatch(NamedTuple):
    pixels: Tensor  # [B, S, S]
    augmentations: Tensor  # [B, 3]
    zooms: Tensor  # [B]
    presence: Tensor  # [B, K]
    sides: Tensor  # [B, K]
    pairs: Tensor  # [2, P] the current films' rows, and their priors'
    directions: Tensor  # [P, K]

    def mirrored(self, chosen: Tensor) -> "FilmBatch":
        """With the `chosen` [B] films flipped from left to right, and their findings on the other side."""
        left, right = SIDES.index(LEFT), SIDES.index(RIGHT)
        swapped = self.sides.masked_fill(self.sides == left, right).masked_fill(self.sides == right, left)
        return self._replace(
            pixels=torch.where(chosen[:, None, None], self.pixels.flip(2), self.pixels),
            sides=torch.where(chosen[:, None], swapped, self.sides),
        )


class FindingTask(Task):
    direction_weights: Tensor

    def __init__(
        self,
        encoder: ImageEncoder,
        heads: FindingHeads,
        films: LabeledFilms,
        store: ImageStore,
        images: Geometry,
        findings: FindingParams,
    ) -> None:
        """`heads` become the encoder's."""
        super().__init__()
        encoder.heads = heads
        self.encoder, self.samples = encoder.requires_grad_(True), len(films)
        self._films, self._store, self._images, self._findings = films, store, images, findings
        self._presence = films.smoothed_presence(findings.smoothing)
        self._emphasis = GRADED if set(heads.config.with_direction) - set(heads.config.ungraded) else UNGRADED
        self.register_buffer("direction_weights", balancing_weights(torch.from_numpy(films.directions)))

    def epoch_order(self, random: np.random.Generator) -> np.ndarray:
        return self._films.shuffled_runs(random, self._emphasis.longest_run)

    def batches(self, rows: list[int], seed: int) -> list[FilmBatch]:
        """Every film has its own pose, so that a difference in pose cannot pass for a change."""
        films, random, zoom = self._films, random_for(seed), self._findings.zoom
        position_of = {row: position for position, row in enumerate(rows)}
        pairs = [(now, position_of[before]) for now, before in enumerate(films.priors[rows]) if before in position_of]
        paired = torch.tensor(pairs, dtype=torch.long).view(-1, 2).T
        pixels = self._store.read(films.image_ids[row] for row in rows)
        if self._findings.flatten:
            pixels = np.stack(
                [flatten_shading(one, random.random()) if random.random() < 0.5 else one for one in pixels]
            )
        batch = FilmBatch(
            pixels=torch.from_numpy(pixels),
            augmentations=torch.from_numpy(np.stack([random_augmentation(self._images, random) for _ in rows])),
            zooms=torch.from_numpy(random.uniform(1 - zoom, 1 + zoom, len(rows))).float(),
            presence=torch.from_numpy(self._presence[rows]),
            sides=torch.from_numpy(films.sides[rows]).long(),
            pairs=paired,
            directions=torch.from_numpy(films.directions[rows]).long()[paired[0]],
        )
        return [batch.mirrored(torch.from_numpy(random.random(len(rows)) < 0.5)) if self._findings.mirror else batch]

    def forward(self, batch: FilmBatch) -> Values:
        heads = self.encoder.heads
        scores = self.encoder(augment(batch.pixels, batch.augmentations, self._images.crop, batch.zooms)).scores
        assert heads and scores is not None
        known = batch.presence != UNLABELED
        errors = functional.binary_cross_entropy_with_logits(
            heads.presence_logits(scores), batch.presence.clamp(min=0), reduction="none"
        )
        current, prior = scores[batch.pairs]
        sides_per_film = (batch.sides != UNLABELED).sum() / len(scores)
        losses = {
            # Summed over the findings, so that rare ones do not water down the others.
            "presence": (errors * known).sum() / len(scores),
            # Real reports give few sides, and a plain mean over those few would drown the rest in noise.
            "side": mean_surprise(heads.side_logits(scores), batch.sides) * sides_per_film.clamp(max=1),
            "direction": mean_surprise(
                heads.direction_logits(current, prior), batch.directions, self.direction_weights
            ),
        }
        total = PRESENCE_WEIGHT * losses["presence"] + SIDE_WEIGHT * losses["side"]
        return {"loss": total + self._emphasis.direction_weight * losses["direction"]} | losses


def balancing_weights(directions: Tensor) -> Tensor:
    """[3], so that each direction counts alike, as it does in macro-accuracy."""
    counts = directions[directions != UNLABELED].long().bincount(minlength=len(DIRECTIONS)).clamp(min=1)
    return counts.sum() / (len(DIRECTIONS) * counts)


def mean_surprise(logits: Tensor, classes: Tensor, weights: Tensor | None = None) -> Tensor:
    """Cross-entropy over the labeled entries of `classes`, and 0 if there are none."""
    summed = functional.cross_entropy(
        logits.flatten(0, -2), classes.flatten(), weights, ignore_index=UNLABELED, reduction="sum"
    )
    return summed / (classes != UNLABELED).sum().clamp(min=1)


def encoder_train_params(findings: FindingParams, precision: Precision) -> TrainParams:
    """Its own optimiser, so that a change to the curriculum's does not retrain the encoder."""
    return TrainParams(
        batch_size=findings.batch_size,
        accumulation=1,
        learning_rate=findings.learning_rate,
        beta2=0.99,
        weight_decay=0.05,
        warmup=0.1,
        max_gradient_norm=5.0,
        precision=precision,
        single_studies=True,
    )
