"""Whether a film is like a model's training films. On one that is not, a network is confident and wrong.

It goes by the packed pixels and not by the network, which training teaches to overlook just such differences. A film
is measured in five ways, and each limit is set by the training films alone.

Shapes: N films, S the packed size, C cells of a thumbnail.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

import numpy as np
from PIL import Image

MOST_FILMS_FITTED = 4000
FOLDS = 5
# A layout's limit is this many times the usual distance, or the distance within which this share of films lies.
TIMES_THE_MEDIAN, SHARE_ANSWERED = 2.4, 0.98
FRAME_SHARE = 0.025  # of the side

FRAMED = "it has a bright frame or background, as a page or a printed figure has"
FAR_LESS = {
    "contrast": "it has hardly any light and dark regions, like noise or a blank",
    "detail": "it has far less detail, as a thumbnail has",
}
OTHER_LAYOUT = "its light and dark lie elsewhere, as in a side view, or a turned, inverted or other kind of picture"


class _View(NamedTuple):
    cells: int  # along a side
    margin: float  # the share that is left off each edge
    is_standardized: bool
    shrinkage: float  # of the covariance, in mean variances


# The centre's pattern tells the view, whatever a hospital's collimation. The whole, in finer steps, tells the source.
VIEWS = {"centre": _View(6, 3 / 16, True, 1.0), "whole": _View(8, 0.0, False, 0.01)}


class Familiarity:
    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.arrays = dict(arrays)

    @classmethod
    def fit(cls, films: Iterable[np.ndarray], patients: np.ndarray) -> Self:
        """`patients` [N] are numbered from 0. A film's distance is taken from other patients, as a new film's is."""
        traits = [_traits(film) for film in films]
        found = {name: np.array([one[name] for one in traits]) for name in traits[0]}
        arrays = {
            "frame": (np.quantile(found["frame"], SHARE_ANSWERED) + 255) / 2,
            **{name: np.quantile(found[name], 1 - SHARE_ANSWERED) / 2 for name in FAR_LESS},
        }
        for name, view in VIEWS.items():
            cells, folds = found[name], patients % FOLDS if patients.any() else np.arange(len(patients)) % FOLDS
            held_out = (folds == fold for fold in np.unique(folds))
            distances = np.concatenate(
                [_distances(cells[own], *_gaussian(cells if own.all() else cells[~own], view)) for own in held_out]
            )
            arrays[name] = max(TIMES_THE_MEDIAN * np.median(distances), np.quantile(distances, SHARE_ANSWERED))
            arrays[f"{name}.mean"], arrays[f"{name}.precision"] = _gaussian(cells, view)
        return cls({name: np.ascontiguousarray(values, np.float32) for name, values in arrays.items()})

    def difference(self, film: np.ndarray) -> str | None:
        """How a film [S, S] is unlike the training films, if it is."""
        found, known = _traits(film), self.arrays
        if found["frame"] > known["frame"]:
            return FRAMED
        for name, difference in FAR_LESS.items():
            if found[name] < known[name]:
                return difference
        for name in VIEWS:
            if _distances(found[name], known[f"{name}.mean"], known[f"{name}.precision"]) > known[name]:
                return OTHER_LAYOUT
        return None


def _traits(film: np.ndarray) -> dict[str, np.ndarray]:
    pixels, edge = film.astype(np.float32), max(round(FRAME_SHARE * len(film)), 1)
    edges = pixels[:edge], pixels[-edge:], pixels[:, :edge], pixels[:, -edge:]
    return {
        "frame": np.min([one.mean() for one in edges]),
        "contrast": _thumbnail(pixels, VIEWS["whole"]).std(),
        "detail": np.mean([abs(np.diff(pixels, 2, axis)).mean() for axis in (0, 1)]),
        **{name: _thumbnail(pixels, view) for name, view in VIEWS.items()},
    }


def _thumbnail(pixels: np.ndarray, view: _View) -> np.ndarray:
    """[C]"""
    start, end = view.margin * len(pixels), (1 - view.margin) * len(pixels)
    small = Image.fromarray(pixels).resize((view.cells,) * 2, Image.Resampling.BILINEAR, (start, start, end, end))
    cells = np.asarray(small, np.float64).ravel() / 255
    return (cells - cells.mean()) / (cells.std() + 1e-6) if view.is_standardized else cells


def _gaussian(cells: np.ndarray, view: _View) -> tuple[np.ndarray, np.ndarray]:
    """The mean [C] and the precision [C, C] of thumbnails [N, C]."""
    covariance = np.cov(cells.T, bias=True)
    ridge = view.shrinkage * covariance.diagonal().mean() + 1e-8
    return cells.mean(axis=0), np.linalg.inv(covariance + ridge * np.eye(len(covariance)))


def _distances(cells: np.ndarray, mean: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Mahalanobis's, for each cell."""
    return np.sqrt((((cells - mean) @ precision) * (cells - mean)).mean(axis=-1))
