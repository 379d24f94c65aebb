"""Fitting the heads' four constants on the validation split: two temperatures, stable's margin, and a threshold.

Shapes: N films, K findings.
"""

from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mrid.findings.heads import FindingHeads
from mrid.findings.training import UNLABELED, LabeledFilms, balancing_weights, mean_surprise
from mrid.images.store import ImageStore
from mrid.images.transforms import Geometry, center_crop
from mrid.model.image_encoder import ImageEncoder

BATCH_SIZE = 32
MIN_LABELS = 20  # with fewer, a constant keeps its starting value
SCALES = np.geomspace(0.125, 2, 17).round(3).tolist()
STABLE_OFFSETS = np.arange(-0.5, 3.01, 0.125).tolist()
THRESHOLDS = np.arange(0.1, 0.71, 0.025).round(3).tolist()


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
    fitted: dict[str, float] = {}
    presence = torch.tensor(films.presence, device=scores.device).long()
    directions = torch.tensor(films.directions, device=scores.device).long()

    if (presence == 1).sum() >= MIN_LABELS:
        logits, truth = heads.presence_logits(scores)[presence != UNLABELED], presence[presence != UNLABELED].float()
        scale = min(SCALES, key=lambda one: float(functional.binary_cross_entropy_with_logits(one * logits, truth)))
        probabilities = (scale * logits).sigmoid()
        threshold = max(THRESHOLDS, key=lambda one: _expected_f1(probabilities, truth, one))
        fitted |= {"presence_scale": scale, "threshold": threshold}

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
    heads.config = start.model_copy(update=fitted)
    return list(fitted)


def _expected_f1(probabilities: Tensor, truth: Tensor, threshold: float) -> float:
    """Micro-F1 under a soft threshold, whose peak depends less on a few films than a hard one's."""
    said = ((probabilities - threshold) / 0.03).sigmoid()
    return float(2 * (said * truth).sum() / (said.sum() + truth.sum()))
