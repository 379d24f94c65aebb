"""Recognising a film after it was resized, compressed again, inverted, turned, mirrored, cropped or padded.

A sketch is 256 bits: the signs of the middle frequencies of a film's cosine transform. The lowest, which give a chest
its shape, are left out, and so is every magnitude. Resizing or compressing a film flips only the signs of coefficients
that were near zero, and inverting it flips them all. The other changes are undone in the new film, which is compared
in each of its poses, so a sketch need hold nothing more.
"""

from collections.abc import Callable, Collection, Iterator
from functools import cache
from typing import TypeVar

import numpy as np
from PIL import Image

# Stored sketches depend on these.
SIDE, FREQUENCIES = 64, np.arange(3, 19)
BITS = len(FREQUENCIES) ** 2

# The sketched film may span up to 1.28 times as much as the new one, or as little: in width, in height or in both.
ZOOM_STEP, ZOOM_STEPS = 1.025, 10
# Comparing every pose with every sketch would take minutes, so each group of poses first picks this many sketches.
SHORTLIST = 64

# Sketches are weighed against what they have in common. These keep a few of them from being weighed against themselves.
IMAGINED_SKETCHES, DAMPING = 300, 0.3

# How near a stranger comes depends on the film and on the cohort: films in one frame, or drawn films, are far more
# alike than others. So a copy must lead the nearest thousandth of the known films, by a share of the way to a perfect
# match.
NEIGHBOUR_SHARE, FEWEST_NEIGHBOURS = 0.001, 5
# For real and for drawn films: the usual correlation of two sketches, that share, and the lowest start of the way.
CORRELATIONS, LEADS, STARTS = (0.1, 0.18), (0.42, 0.55), (0.25, 0.38)
ROUNDING = 1e-4

Id = TypeVar("Id")
Read = Callable[[list[Id]], np.ndarray]  # gives films by id, as they are packed for the model


def sketch_films(image_ids: Collection[Id], read: Read[Id]) -> np.ndarray:
    sketches = [_sketch(_shrink(read([name])[0])) for name in image_ids]
    return np.array(sketches, np.uint8).reshape(-1, BITS // 8)


def find_copies(image_ids: Collection[Id], read: Read[Id], sketches: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """The place of each film that is a copy, with the places of the sketches that it matches."""
    if len(sketches):
        known = _KnownFilms(sketches)
        for row, name in enumerate(image_ids):
            if len(places := known.originals_of(_shrink(read([name])[0]))):
                yield row, places


class _KnownFilms:
    """Signs are compared after whitening, so that what many chests share counts for little."""

    def __init__(self, sketches: np.ndarray) -> None:
        count = len(sketches)
        self._sketches, self._words = sketches, np.ascontiguousarray(sketches).view(np.uint64).T.copy()
        signs = np.unpackbits(sketches, axis=1) * np.float32(2) - 1
        sums, axes = np.linalg.eigh((signs.T @ signs).astype(np.float64))
        variances = (sums + IMAGINED_SKETCHES) / (count + IMAGINED_SKETCHES)
        self._whitening = (axes / np.sqrt(variances + DAMPING)).astype(np.float32)
        self._whitened = _normalise(signs @ self._whitening)
        # The eigenvalues' squares add up to those of all pairs' products. One imagined pair of twins adds caution.
        correlation = np.sqrt((np.square(sums / BITS).sum() - count + 1) / (count * (count - 1) + 1))
        self._lead, self._start = (np.interp(correlation, CORRELATIONS, ends) for ends in (LEADS, STARTS))
        self._neighbour = max(FEWEST_NEIGHBOURS, int(NEIGHBOUR_SHARE * count))

    def originals_of(self, film: np.ndarray) -> np.ndarray:
        groups = [_normalise(_soft_signs(spectra) @ self._whitening) for spectra in _poses(film)]
        probes = np.stack([group.sum(axis=0) for group in groups]) @ self._whitening.T
        places = np.unique(np.concatenate([self._shortlist(probe) for probe in probes]))
        likeness = abs(np.concatenate(groups) @ self._whitened[places].T).max(axis=0)
        neighbour = np.sort(likeness)[: -self._neighbour].max(initial=self._start)
        is_same = (self._sketches[places] == _sketch(film)).all(axis=1)  # however often the film is known
        return places[is_same | (likeness > neighbour + self._lead * (1 - neighbour))]

    def _shortlist(self, probe: np.ndarray) -> np.ndarray:
        """About `SHORTLIST` sketches that have the most of the probe's signs or, being inverted, the fewest."""
        differing = np.zeros(len(self._sketches), np.uint8)
        for words, word in zip(self._words, np.packbits(probe > 0).view(np.uint64), strict=True):
            differing += np.bitwise_count(words ^ word)
        distance = np.minimum(differing, -differing)  # In a byte, -n is 256 - n.
        sample = np.sort(distance[:: len(distance) // (50 * SHORTLIST) + 1], kind="stable")
        return np.flatnonzero(distance <= sample[: SHORTLIST * len(sample) // len(distance) + 1][-1])


def _shrink(film: np.ndarray) -> np.ndarray:
    return np.asarray(Image.fromarray(film).resize((SIDE, SIDE), Image.Resampling.BICUBIC))


def _sketch(film: np.ndarray) -> np.ndarray:
    cosines = _cosines(SIDE)
    return np.packbits(cosines @ film @ cosines.T > 0)


def _poses(film: np.ndarray) -> list[np.ndarray]:
    """The spectra that the original may have had, in groups whose sum still resembles each of them."""
    pixels, plain = film.astype(np.float32), _zoomed_cosines(0)[0]
    spectrum, mirror = plain @ pixels @ plain.T, np.float32(-1) ** FREQUENCIES
    flipped = (spectrum, spectrum * mirror, spectrum * mirror[:, None], spectrum * mirror * mirror[:, None])
    groups = np.array_split(np.array([pose for one in flipped for pose in (one, one.T)], np.float32), 3)
    smaller, larger, padded = _zoomed_cosines(-1), _zoomed_cosines(1), _zoomed_cosines(1, padded=True)
    for zoomed in (smaller, np.concatenate([larger, padded])):
        groups += [zoomed @ (pixels @ plain.T), plain @ pixels @ zoomed.mT]
    return groups + [zoomed @ pixels @ zoomed.mT for zoomed in (smaller, larger)]


@cache
def _cosines(points: int) -> np.ndarray:
    return np.cos(np.pi * np.outer(FREQUENCIES, np.arange(points) + 0.5) / points)


@cache
def _zoomed_cosines(direction: int, padded: bool = False) -> np.ndarray:
    """[zoom, frequency, pixel]: the transform of what spans less than a film, or more, about the same centre.

    Beyond the film lies its edge, drawn out, or padding. Along one axis, any flat grey gives the same spectrum.
    """
    points = 16 * SIDE
    zooms = ZOOM_STEP ** (direction * np.arange(1, ZOOM_STEPS + 1))
    positions = (np.outer(zooms, (np.arange(points) + 0.5) / points - 0.5) + 0.5) * SIDE
    pixels = np.floor(positions if padded else positions.clip(0, SIDE - 1))
    return (_cosines(points) @ (pixels[..., None] == np.arange(SIDE))).astype(np.float32)


def _soft_signs(spectra: np.ndarray) -> np.ndarray:
    """A sign counts for less if its coefficient is small. Capped, or the edges of a frame would outweigh the chest."""
    # A film's coefficients shrink as their frequency grows, and this evens them out.
    evened = (spectra * np.hypot(FREQUENCIES, FREQUENCIES[:, None], dtype=np.float32)).reshape(-1, BITS)
    return (evened / (np.sort(abs(evened))[:, [BITS // 2]] + ROUNDING)).clip(-1, 1)


def _normalise(rows: np.ndarray) -> np.ndarray:
    return rows / (np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None] + ROUNDING)
