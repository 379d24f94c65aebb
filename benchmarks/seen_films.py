"""Recognising copies of real films among 200,000 seen films, and what their sketches give away.

A third of the patients are seen, and a third are strangers. The last third chose the limits, and is not used here.
There are too few real films, so the rest of the 200,000 are the seen ones, each time framed, zoomed and turned anew.
A copy counts as recognised only if it is matched to a real film.
"""

import io
import json
import re
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from benchmarks.projects import REAL_DATA
from mrid.bundle.seen_films import SeenFilms
from mrid.console import say
from mrid.files import HeldFile
from mrid.images.decode import read_image
from mrid.images.sketches import sketch_films
from mrid.seeds import random_for

FOLDERS = {"nih": REAL_DATA / "nih-chestxray14/images", "openi": REAL_DATA / "openi/images"}
SEEN, TIMED = 200_000, 5_000
PACKED_SIZE = 120  # the demo's
SIDES, QUALITIES = (64, 96, 112, 160, 224, 512), (30, 50, 75, 90)
FILTERS = ("NEAREST", "BOX", "BILINEAR", "BICUBIC", "LANCZOS")
EVERY_CHANGED = 7  # Each change is tried on one seen film in so many.

Change = Callable[[Image.Image, np.random.Generator], Image.Image]
# A trim is the share of the side that each edge loses. A film of 4 by 5 loses a tenth at two edges to become square.
CHANGES: dict[str, Change] = {
    "turned_or_mirrored": lambda film, random: film.transpose(Image.Transpose(int(random.integers(7)))),
    "inverted": lambda film, _: ImageOps.invert(film),
    "padded": lambda film, random: _trim(film, -random.uniform(0.01, 0.125) * np.tile(random.permutation(2), 2)),
    "cropped_to_a_square": lambda film, random: _trim(
        film, random.uniform(0.01, 0.1) * np.tile(random.permutation(2), 2)
    ),
    "trimmed_by_up_to_5_percent": lambda film, random: _trim(film, np.full(4, random.uniform(0.005, 0.05))),
    "trimmed_by_5_to_10_percent": lambda film, random: _trim(film, np.full(4, random.uniform(0.05, 0.1))),
    "trimmed_unevenly_by_up_to_5_percent": lambda film, random: _trim(film, random.uniform(0, 0.05, 4)),
}


def run() -> dict[str, float]:
    if not all(folder.is_dir() for folder in FOLDERS.values()):
        say("Skipped: this needs NIH and Open-i. Set MRID_SHARED to a folder that holds both under data.")
        return {}
    seen_files, stranger_files = _third(1), _third(2)
    originals, strangers = (
        np.stack([read_image(file, PACKED_SIZE) for file in one]) for one in (seen_files, stranger_files)
    )
    films = np.concatenate([strangers, np.stack([_saved_again(file) for file in seen_files])])
    sketches = _sketches(originals)
    posed = sketch_films(
        range(SEEN - len(sketches)), lambda ids: _posed(originals[ids[0] % len(originals)], ids[0])[None]
    )
    seen = SeenFilms(train=sketches, val=posed)

    started, busy = time.perf_counter(), time.process_time()
    timed = seen.splits_of(range(TIMED), films.__getitem__)
    seconds, busy = time.perf_counter() - started, time.process_time() - busy
    splits = np.concatenate([timed, seen.splits_of(range(TIMED, len(films)), films.__getitem__)])
    taken, recognised = splits[: len(strangers)] != "", splits[len(strangers) :] == "train"
    figures = {
        "seconds": seconds,
        "cpu_seconds": busy,
        "copies": len(recognised),
        **{
            f"{name}_copies_recognised": recognised[[file.parent == folder for file in seen_files]].mean()
            for name, folder in FOLDERS.items()
        },
        **{
            f"{name}_recognised": _share_recognised(seen, seen_files[start::EVERY_CHANGED], change)
            for start, (name, change) in enumerate(CHANGES.items())
        },
        "strangers": len(taken),
        "strangers_taken_for_copies": taken.sum(),
        **_drawing(originals, strangers),
    }
    return {f"seen_films_{key}": float(value) for key, value in figures.items()}


def _third(remainder: int) -> list[Path]:
    """The first number in a name is the patient's."""
    files = (file for folder in FOLDERS.values() for file in sorted(folder.iterdir()))
    return [file for file in files if int(re.findall(r"\d+", file.name)[0]) % 3 == remainder]


def _sketches(films: np.ndarray) -> np.ndarray:
    return sketch_films(range(len(films)), films.__getitem__)


def _saved_again(file: Path) -> np.ndarray:
    random, saved = random_for(file.name), io.BytesIO()
    side, method = int(random.choice(SIDES)), Image.Resampling[str(random.choice(FILTERS))]
    with Image.open(file) as film:
        film.resize((side, side), method).save(saved, "JPEG", quality=int(random.choice(QUALITIES)))
    return read_image(HeldFile(file.name, saved.getvalue()), PACKED_SIZE)


def _share_recognised(seen: SeenFilms, files: list[Path], change: Change) -> float:
    def changed(file: Path) -> np.ndarray:
        with Image.open(file) as film:
            change(film, random_for(file.name)).save(saved := io.BytesIO(), "JPEG", quality=QUALITIES[-1])
        return read_image(HeldFile(file.name, saved.getvalue()), PACKED_SIZE)

    return float(np.mean(seen.splits_of(files, lambda names: changed(names[0])[None]) == "train"))


def _trim(film: Image.Image, shares: np.ndarray) -> Image.Image:
    """By the left, top, right and bottom edges. A negative share adds black."""
    left, top, right, bottom = np.rint(shares * np.tile(film.size, 2))
    return film.crop((left, top, film.width - right, film.height - bottom))


def _posed(film: np.ndarray, seed: int) -> np.ndarray:
    """A crop whose corners have each moved in by up to an eighth, so that no edge is added."""
    corners = np.array([[0, 0], [0, 1], [1, 1], [1, 0]])
    moved = abs(corners - np.random.default_rng(seed).uniform(0, 1 / 8, corners.shape)) * len(film)
    quad = Image.fromarray(film).transform((64, 64), Image.Transform.QUAD, moved.ravel(), Image.Resampling.BILINEAR)
    return np.asarray(quad)


def _drawing(known: np.ndarray, hidden: np.ndarray) -> dict[str, float]:
    """Draw the `hidden` films from their sketches, by the linear map that does best on the `known` ones."""
    bits, hidden_bits = (np.unpackbits(_sketches(films), axis=1) - 0.5 for films in (known, hidden))
    pixels, hidden_pixels = (films.reshape(len(films), -1).astype(np.float32) for films in (known, hidden))
    centre, average = bits.mean(axis=0), pixels.mean(axis=0)
    drawn = (hidden_bits - centre) @ (np.linalg.pinv(bits - centre) @ (pixels - average))
    differences = hidden_pixels - average
    return {
        "variance_drawn_beyond_the_average_chest": 1 - np.mean((differences - drawn) ** 2) / np.mean(differences**2)
    }


if __name__ == "__main__":
    print(json.dumps(run(), indent=2))
