"""The paper's qualitative study (section 6.6) for any pair: where the model looks, and what moves its answer."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageEnhance

from mrid.images.transforms import Geometry
from mrid.inference.heat_map import heat_map, heat_map_title, method_name, peak, seen_part, sentence_maps
from mrid.inference.prediction import Examination, Prediction
from mrid.text.vocabulary import DIRECTIONS

AS_GIVEN = "as_given"
OCCLUDED_SHARE, SHIFT_SHARE = 0.3, 0.05  # of the crop's side
ROTATION_DEGREES = 8
BRIGHTNESS = 1.2


@dataclass(frozen=True, eq=False)
class Trial:
    """One version of the pair. The films are the uint8 crops that the model saw, and the map covers a crop."""

    current: np.ndarray
    prior: np.ndarray
    prediction: Prediction
    heat_map: np.ndarray  # over `current`; all 0 if no finding got better or worse
    heat_map_title: str


@dataclass(frozen=True, eq=False)
class Explanation:
    """`trials` are as_given, reversed, occluded, shifted, rotated and brightened. `sentences` belong to the first."""

    trials: dict[str, Trial]
    sentences: list[tuple[str, np.ndarray]]
    cautions: list[str]
    method: str  # of the heat maps

    @property
    def as_given(self) -> Trial:
        return self.trials[AS_GIVEN]

    def largest_shift(self, name: str) -> float:
        """The most that a direction's probability moves in this trial. A finding that is in neither film has 0."""
        before, after = self.as_given.prediction.changes, self.trials[name].prediction.changes
        shifts = (
            abs(after.get(finding, {}).get(way, 0) - before.get(finding, {}).get(way, 0))
            for finding in before | after
            for way in DIRECTIONS
        )
        return max(shifts, default=0.0)


def explain_pair(examined: Examination, cautions: list[str]) -> Explanation:
    predictor, as_given = examined.predictor, _trial(examined)
    variations = vary(examined.films, as_given.heat_map, predictor.bundle.images)
    trials = {name: _trial(Examination(predictor, films)) for name, films in variations.items()}
    cautions = list(dict.fromkeys([*cautions, *examined.cautions]))
    return Explanation({AS_GIVEN: as_given} | trials, sentence_maps(examined), cautions, method_name(predictor))


def vary(films: np.ndarray, heat: np.ndarray, images: Geometry) -> dict[str, np.ndarray]:
    """Only the current film is moved or brightened, as between two visits."""
    current, prior = films
    shift = round(SHIFT_SHARE * images.crop)
    altered = {
        "shifted": _move(current, 0, shift),
        "rotated": _move(current, ROTATION_DEGREES, 0),
        "brightened": np.asarray(ImageEnhance.Brightness(Image.fromarray(current)).enhance(BRIGHTNESS)),
    }
    both = {"reversed": np.stack([prior, current]), "occluded": _occlude(films, heat, images)}
    return both | {name: np.stack([film, prior]) for name, film in altered.items()}


def _occlude(films: np.ndarray, heat: np.ndarray, images: Geometry) -> np.ndarray:
    """Cover the heat map's peak in both films: in one alone, the cover would itself be a change."""
    if not heat.any():
        return films
    covered, side = films.copy(), round(OCCLUDED_SHARE * images.crop)
    top, left = (np.array(peak(heat, images.crop)) - side // 2).clip(0, images.crop - side)
    for film in covered:
        seen_part(film, images)[top : top + side, left : left + side] = films.mean()
    return covered


def _move(film: np.ndarray, degrees: float, shift: int) -> np.ndarray:
    margin = len(film) // 4  # repeating the edge keeps black corners out of the picture
    padded = Image.fromarray(np.pad(film, margin, mode="edge"))
    moved = padded.rotate(degrees, Image.Resampling.BICUBIC, translate=(shift, shift))
    return np.asarray(moved)[margin:-margin, margin:-margin]


def _trial(examined: Examination) -> Trial:
    current, prior = (seen_part(film, examined.predictor.bundle.images) for film in examined.films)
    return Trial(current, prior, examined.prediction, heat_map(examined), heat_map_title(examined))
