"""Packing films of MIMIC's size: speed per core against plain Pillow, speed-up on all cores, and peak memory."""

import json
import multiprocessing
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from PIL import Image

from mrid.images.pack import BATCH_SIZE, pack_images
from mrid.process import available_cores

WIDTH, HEIGHT, SIZE = 2500, 3000, 256
DISTINCT_FILMS = 4
IMAGES = 4 * BATCH_SIZE
ROUNDS = 3
# MIMIC-CXR-JPG was saved at quality 95 and averages about 1.5 MB a film. The grain is set to give that size.
QUALITY, GRAIN = 95, 2.0


def run() -> dict[str, float]:
    cores = available_cores()
    with tempfile.TemporaryDirectory() as folder:
        films = [_draw_film(Path(folder, f"{seed}.jpg"), seed) for seed in range(DISTINCT_FILMS)]
        many = IMAGES * cores
        contenders: dict[str, Callable[[], float]] = {
            "pillow_grey": lambda: _ms_per_image(IMAGES, lambda: _plain_pillow(films, IMAGES, "L")),
            "pillow_rgb": lambda: _ms_per_image(IMAGES, lambda: _plain_pillow(films, IMAGES, "RGB")),
            "one_core": lambda: _ms_per_image(IMAGES, lambda: _pack(films, IMAGES, workers=1)),
            "all_cores": lambda: _ms_per_image(many, lambda: _pack(films, many, workers=cores)),
        }
        _pack(films, 1, workers=1)  # The first call imports pandas.
        rounds = [{name: measure() for name, measure in contenders.items()} for _ in range(ROUNDS)]
        ms = {name: statistics.median(times[name] for times in rounds) for name in contenders}
        return {
            "packing_jpeg_mb": statistics.mean(film.stat().st_size for film in films) / 1e6,
            **{f"packing_{name}_ms_per_image": value for name, value in ms.items()},
            "packing_per_core_ratio_to_pillow_grey": ms["pillow_grey"] / ms["one_core"],
            "packing_per_core_ratio_to_pillow_rgb": ms["pillow_rgb"] / ms["one_core"],
            "packing_cores": cores,
            "packing_all_cores_speed_up": ms["one_core"] / ms["all_cores"],
            **_in_a_new_process(films, 2 * IMAGES),
            **_in_a_new_process(films, 20 * IMAGES),
        }


def _draw_film(path: Path, seed: int) -> Path:
    """Shadows at several scales under a detector's grain, which is most of what a decoder has to read."""
    random = np.random.default_rng(seed)
    film = random.normal(128, GRAIN, (HEIGHT, WIDTH))
    for cells, contrast in ((6, 40), (40, 12), (300, 4)):
        shadows = Image.fromarray(random.normal(0, contrast, (cells, cells)).astype(np.float32))
        film += np.asarray(shadows.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC))
    Image.fromarray(film.clip(0, 255).astype(np.uint8)).save(path, quality=QUALITY)
    return path


def _ms_per_image(count: int, work: Callable[[], None]) -> float:
    started = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - started) / count


def _plain_pillow(films: Sequence[Path], count: int, mode: str) -> None:
    for path in islice(cycle(films), count):
        with Image.open(path) as image:
            image.convert(mode).resize((SIZE, SIZE))


def _pack(films: Sequence[Path], count: int, workers: int | None) -> None:
    paths = {str(number): path for number, path in enumerate(islice(cycle(films), count))}
    with tempfile.TemporaryDirectory() as folder:
        store, resume = Path(folder, "store"), Path(folder, "resume")
        pack_images(paths, store, SIZE, max_unreadable=0, workers=workers, resume_folder=resume)


def _in_a_new_process(films: Sequence[Path], count: int) -> dict[str, float]:
    """A process's peak memory never falls, so each count needs its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_peak_memory, films, count).result()


def _peak_memory(films: Sequence[Path], count: int) -> dict[str, float]:
    multiprocessing.set_start_method("fork", force=True)  # A fork server's workers are not this process's children.
    _pack(films, count, workers=None)
    unit = 1 if sys.platform == "darwin" else 1024
    return {
        f"packing_{name}_peak_mb_{count}_images": resource.getrusage(who).ru_maxrss * unit / 1e6
        for name, who in (("parent", resource.RUSAGE_SELF), ("worker", resource.RUSAGE_CHILDREN))
    }


if __name__ == "__main__":
    print(json.dumps(run(), indent=2))
