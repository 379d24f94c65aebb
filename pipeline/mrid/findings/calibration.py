"""Fitting the heads' constants on the validation split: two temperatures, stable's margin, and the thresholds.

Shapes: N films, K findings.
"""

from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mrid.findings.heads import FindingHeads
from mrid.findings.states import LIKELY
from mrid.findings.training import UNLABELED, LabeledFilms, balancing_weights, mean_surprise
from mrid.images.store import ImageStore
from mrid.images.transforms import Geometry, center_crop
from mrid.model.image_encoder import ImageEncoder
from mrid.text.vocabulary import NO_FINDING

BATCH_SIZE = 32
MIN_LABELS = 20  # with fewer, a constant keeps its starting value
SCALES = np.geomspace(0.125, 2, 17).round(3).tolist()
STABLE_OFFSETS = np.arange(-0.5, 3.01, 0.125).tolist()
# Below the first, a finding is too unlikely to state, whatever that would do for its F1.
THRESHOLDS = np.arange(0.1, 0.71, 0.025).round(3).tolist()
# About what saving a film again does to a severity.
SAME_WITHIN = 0.015


@torch.no_grad()
def score_films(encoder: ImageEncoder, films: LabeledFilms, store: ImageStore, images: Geometry) -> Tensor:
    """[N, K, 4]"""
    scores = [encoder.mean.new_zeros(0, films.presence.shape[1], 4)]
    for start in range(0, len(films), BATCH_SIZE):
        pixels = store.read(films.image_ids[start : start + BATCH_SIZE])
        encoded = encoder.encode(pixels, np.tile(center_crop(images), (len(pixels), 1)), images.crop)
        assert encoded.scores is not None
        scores.append(encoded.scores)
    return torch.cat(scores)


@torch.no_grad()
def calibrate(heads: FindingHeads, films: LabeledFilms, scores: Tensor) -> list[str]:
    """Set the constants in `heads.config` from the films' `scores` [N, K, 4]. Returns the names of those fitted."""
    start = heads.config
    fitted: dict[str, Any] = {}
    presence = torch.tensor(films.presence, device=scores.device).long()
    directions = torch.tensor(films.directions, device=scores.device).long()

    if (presence == 1).sum() >= MIN_LABELS:
        logits, truth = heads.presence_logits(scores)[presence != UNLABELED], presence[presence != UNLABELED].float()
        scale = min(SCALES, key=lambda one: float(functional.binary_cross_entropy_with_logits(one * logits, truth)))
        probabilities = (scale * logits).sigmoid()
        threshold = max(THRESHOLDS, key=lambda one: _expected_f1(probabilities, truth, one))
        fitted |= {"presence_scale": scale, "threshold": threshold}
        fitted["thresholds"] = _operating_points(scale * heads.presence_logits(scores), presence, start.findings)

    def direction_loss(constants: dict[str, float]) -> float:
        heads.config = start.model_copy(update=constants)
        logits = heads.direction_logits(scores, scores[films.priors])
        return float(mean_surprise(logits, directions, balancing_weights(directions)))

    # Training films are fitted more closely than new ones, so the margin that was learned on them is too narrow.
    if (directions != UNLABELED).sum() >= MIN_LABELS:
        grid = [
            {"direction_scale": scale, "stable_offset": offset} for scale, offset in product(SCALES, STABLE_OFFSETS)
        ]
        fitted |= min(grid, key=direction_loss)
    heads.config = start.model_copy(update=fitted | {"same_within": SAME_WITHIN})
    return list(fitted)


def _expected_f1(probabilities: Tensor, truth: Tensor, threshold: float) -> float:
    """Micro-F1 under a soft threshold, whose peak depends less on a few films than a hard one's."""
    said = ((probabilities - threshold) / 0.03).sigmoid()
    return float(2 * (said * truth).sum() / (said.sum() + truth.sum()))


def _operating_points(logits: Tensor, presence: Tensor, findings: tuple[str, ...]) -> dict[str, float]:
    """For each finding with enough cases, the threshold of its best F1. One for all would never state a rare finding.

    A film is called normal only if that is likely, and likelier than it is for the cohort's films at large.
    """
    points = {}
    for name, own, labels in zip(findings, logits.T, presence.T, strict=True):
        own, truth = own[labels != UNLABELED], labels[labels != UNLABELED].float()
        if truth.sum() < MIN_LABELS:
            continue
        said = ((own - torch.tensor(THRESHOLDS).to(own).logit()[:, None]) / 0.2).sigmoid()
        best = THRESHOLDS[int(((said * truth).sum(dim=1) / (said.sum(dim=1) + truth.sum())).argmax())]
        points[name] = round(max(LIKELY, float(truth.mean())), 3) if name == NO_FINDING else best
    return points
