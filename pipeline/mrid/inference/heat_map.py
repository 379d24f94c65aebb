"""Where a pair changed. `benchmarks/heat_maps.py` measures how often these maps point at the truth."""

import numpy as np
import torch
from matplotlib import colormaps
from PIL import Image
from scipy.ndimage import gaussian_filter
from torch.nn import functional

from mrid.devices import to_device
from mrid.findings.heads import SEVERITY
from mrid.findings.states import stated_states
from mrid.images.transforms import Geometry, center_crop
from mrid.inference.prediction import Examination
from mrid.inference.predictor import Predictor
from mrid.model.inputs import Study
from mrid.model.network import ImageFeatures
from mrid.text.sentences import split_sentences

INTEGRATION_STEPS = 4
BLUR = 1 / 28  # of the crop's side

CELLS_PER_SIDE = 16

STRONGEST_TINT = 0.6


def method_name(predictor: Predictor) -> str:
    return "severity gradients" if _has_severity(predictor) else "pixel gradients"


def heat_map(reading: Examination) -> np.ndarray:
    """A square grid over the film as the model saw it."""
    return (
        severity_gradients(reading, most_changed(reading))
        if _has_severity(reading.predictor)
        else pixel_gradients(reading)
    )


def sentence_maps(reading: Examination) -> list[tuple[str, np.ndarray]]:
    """Each sentence that says that a finding got better or worse, and where the heads see that change."""
    if not _has_severity(reading.predictor):
        return []
    maps = []
    for sentence in split_sentences(reading.report):
        stated = stated_states(reading.predictor.labeler.label(sentence)).values()
        changed = [state.finding for state in stated if state.direction in ("improving", "worsening")]
        if named := [finding for finding in changed if finding in reading.findings.directions]:
            maps.append((sentence, severity_gradients(reading, named[0])))
    return maps


def _has_severity(predictor: Predictor) -> bool:
    return bool(predictor.encoder.heads and predictor.encoder.heads.config.with_direction)


# The heat map of a model with finding heads: each pixel's part in the change of a finding's severity.


def most_changed(reading: Examination) -> str:
    """Of the findings in either film or, if there is none, of all that have a severity."""
    directions = reading.findings.changes or reading.findings.directions
    return max(directions, key=lambda finding: abs(directions[finding][0] - directions[finding][-1]))


@torch.enable_grad()
def severity_gradients(reading: Examination, finding: str) -> np.ndarray:
    """Gradients are integrated as the prior fades into the current film.

    What a shifted edge adds on one side it takes away on the other, so blurring leaves what changed.
    """
    encoder, (current, prior) = reading.predictor.encoder, reading.crops[:2]
    assert encoder.heads
    shares = (torch.arange(INTEGRATION_STEPS, device=current.device) + 0.5) / INTEGRATION_STEPS
    blends = torch.lerp(prior, current, shares[:, None, None]).requires_grad_()
    severities = encoder(blends).scores[:, encoder.heads.config.findings.index(finding), SEVERITY]
    (gradients,) = torch.autograd.grad(severities.sum(), blends)
    parts = (gradients.mean(dim=0) * (current - prior)).cpu().numpy()
    improving, _, worsening = reading.findings.directions[finding]
    return gaussian_filter(parts if worsening > improving else -parts, BLUR * len(parts)).clip(min=0)


# The heat map of a model without finding heads: each region's part in the decoder's directions.


@torch.enable_grad()
def pixel_gradients(reading: Examination) -> np.ndarray:
    """Gradients are integrated through the frozen encoder as the prior fades in from a copy of the current film.

    What a shifted edge adds on one side it takes away on the other, so summing over neighbouring pixels leaves what
    changed.
    """
    predictor, network, (current, prior) = reading.predictor, reading.predictor.network, reading.crops
    steps = torch.arange(INTEGRATION_STEPS, device=predictor.device)
    priors = torch.lerp(current, prior, (steps[:, None, None] + 0.5) / len(steps)).requires_grad_()
    features = predictor.encoder(priors).features
    studies = [Study("current", "prior").with_states(reading.findings.states)] * len(steps)
    conditioning = to_device(network.collate(studies, predictor.tokenizer), predictor.device)
    films = ImageFeatures(reading.encoded[0].features.expand_as(features), features, steps, features[:0])
    inputs = network.decoder_inputs(network.encode_images(films, conditioning).tokens, conditioning)

    improving, _, worsening = predictor.prompts(network.text, inputs).unbind(dim=2)
    leaning = features.new_tensor([row["worsening"] - row["improving"] for row in reading.progression.values()])
    (gradients,) = torch.autograd.grad(((worsening - improving) * leaning).sum(), priors)
    cells = functional.adaptive_avg_pool2d((gradients.mean(dim=0) * (prior - current))[None], CELLS_PER_SIDE)
    return functional.avg_pool2d(cells, 3, stride=1, padding=1)[0].clamp(min=0).float().cpu().numpy()


def seen_part(film: np.ndarray, images: Geometry) -> np.ndarray:
    """The centre crop of a square film, at whatever resolution it was read."""
    scale = len(film) / images.size
    start, side = round(center_crop(images)[1] * scale), round(images.crop * scale)
    return film[start : start + side, start : start + side]


def enlarge(patches: np.ndarray, side: int) -> np.ndarray:
    """A smooth map [side, side], stretched to 0..1. A flat one is all 0."""
    if (spread := np.ptp(patches)) == 0:
        return np.zeros((side, side), dtype=np.float32)
    picture = Image.fromarray(((patches - patches.min()) / spread).astype(np.float32))
    smooth = np.asarray(picture.resize((side, side), Image.Resampling.BICUBIC)).clip(min=0)
    return smooth / smooth.max()


def peak(patches: np.ndarray, side: int) -> tuple[int, int]:
    """The row and column of the hottest pixel as drawn."""
    return divmod(int(enlarge(patches, side).argmax()), side)


def overlay(film: np.ndarray, patches: np.ndarray) -> np.ndarray:
    """A grey crop as uint8 RGB, tinted from clear through red to yellow."""
    heat = enlarge(patches, len(film))
    colour, tint = 255 * colormaps["autumn"](heat**2)[..., :3], STRONGEST_TINT * heat[..., None]
    return (film[..., None] * (1 - tint) + colour * tint).round().astype(np.uint8)
