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

WENT = {"improving": "improved", "worsening": "worsened"}
NO_MAP = "No heat map: no finding got better or worse"


def method_name(predictor: Predictor) -> str:
    return "severity gradients" if predictor.encoder.heads else "pixel gradients"


def changed_findings(examined: Examination) -> dict[str, str]:
    """Those that the prediction shows as better or worse, with their direction. The clearest change is first."""
    if (examined.films[0] == examined.films[1]).all():  # a decoder, or heads that never saw "stable", may still lean
        return {}
    rows = sorted(examined.prediction.changes.items(), key=lambda row: -abs(row[1]["worsening"] - row[1]["improving"]))
    likeliest = {finding: max(ways, key=ways.__getitem__) for finding, ways in rows}
    return {finding: direction for finding, direction in likeliest.items() if direction in WENT}


def most_changed(examined: Examination) -> str:
    return next(iter(changed_findings(examined)))


def heat_map(examined: Examination) -> np.ndarray:
    """A square grid over the film as the model saw it. It is all 0 if no finding got better or worse."""
    predictor = examined.predictor
    if not changed_findings(examined):
        side = predictor.bundle.images.crop if predictor.encoder.heads else CELLS_PER_SIDE
        return np.zeros((side, side), dtype=np.float32)
    return (
        severity_gradients(examined, most_changed(examined)) if predictor.encoder.heads else pixel_gradients(examined)
    )


def heat_map_title(examined: Examination) -> str:
    """What `heat_map` shows, or that it shows nothing."""
    changed = {finding.replace("_", " "): way for finding, way in changed_findings(examined).items()}
    if not changed:
        return NO_MAP
    if examined.predictor.encoder.heads:
        finding, way = next(iter(changed.items()))
        return f"Where the {finding} {WENT[way]}"
    # The decoder's map is of all its findings at once, and it cannot tell which of them are there.
    named = {verb: " or ".join(one for one in changed if changed[one] == way) for way, verb in WENT.items()}
    return "Where " + ", or ".join(f"any {findings} {verb}" for verb, findings in named.items() if findings)


def sentence_maps(examined: Examination) -> list[tuple[str, np.ndarray]]:
    """Each sentence that says that a finding got better or worse, if the heads agree, and where they see that."""
    if not examined.predictor.encoder.heads:
        return []
    maps, changed = [], changed_findings(examined).items()
    for sentence in split_sentences(examined.report):
        stated = stated_states(examined.predictor.labeler.label(sentence)).values()
        if named := [state.finding for state in stated if (state.finding, state.direction) in changed]:
            maps.append((sentence, severity_gradients(examined, named[0])))
    return maps


@torch.enable_grad()
def severity_gradients(examined: Examination, finding: str) -> np.ndarray:
    """With finding heads: each pixel's part in the change of a finding's severity.

    Gradients are integrated as the prior fades into the current film. What a shifted edge adds on one side it takes
    away on the other, so blurring leaves what changed.
    """
    encoder, (current, prior) = examined.predictor.encoder, examined.crops[:2]
    assert encoder.heads
    shares = (torch.arange(INTEGRATION_STEPS, device=current.device) + 0.5) / INTEGRATION_STEPS
    blends = torch.lerp(prior, current, shares[:, None, None]).requires_grad_()
    severities = encoder(blends).scores[:, encoder.heads.config.findings.index(finding), SEVERITY]
    (gradients,) = torch.autograd.grad(severities.sum(), blends)
    parts = (gradients.mean(dim=0) * (current - prior)).cpu().numpy()
    improving, _, worsening = examined.findings.directions[finding]
    return gaussian_filter(parts if worsening > improving else -parts, BLUR * len(parts)).clip(min=0)


@torch.enable_grad()
@torch.backends.cudnn.flags(enabled=False)  # It has no gradient for a plugin's recurrent decoder outside training.
def pixel_gradients(examined: Examination) -> np.ndarray:
    """Without finding heads: each region's part in the decoder's directions.

    Gradients are integrated through the frozen encoder as the prior fades in from a copy of the current film.
    What a shifted edge adds on one side it takes away on the other, so summing over neighbouring pixels leaves what
    changed.
    """
    predictor, network, (current, prior) = examined.predictor, examined.predictor.network, examined.crops
    steps = torch.arange(INTEGRATION_STEPS, device=predictor.device)
    priors = torch.lerp(current, prior, (steps[:, None, None] + 0.5) / len(steps)).requires_grad_()
    features = predictor.encoder(priors).features
    studies = [Study("current", "prior").with_states(examined.findings.states)] * len(steps)
    conditioning = to_device(network.collate(studies, predictor.tokenizer), predictor.device)
    films = ImageFeatures(examined.encoded[0].features.expand_as(features), features, steps, features[:0])
    inputs = network.decoder_inputs(network.encode_images(films, conditioning).tokens, conditioning)

    improving, _, worsening = predictor.prompts(predictor.decoder, inputs).unbind(dim=2)
    leaning = features.new_tensor([row["worsening"] - row["improving"] for row in examined.progression.values()])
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
