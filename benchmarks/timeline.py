"""`mrid timeline` on 50 studies and on 500, of one patient and of many: is the cost in step with their number?

Each run has a process of its own. Its time leaves out the imports, and its memory is the process's peak.
"""

import csv
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import peak_gigabytes
from mrid.cli.timeline import timeline
from mrid.locations import STARTER

SIZES, FILM_SIZE, STUDIES_OF_MANY = (50, 500), 512, 5


def run(model: str = STARTER) -> dict[str, float]:
    figures: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as name:
        folder, random = Path(name), np.random.default_rng(0)
        for number in range(max(SIZES)):
            blotches = Image.fromarray(random.integers(256, size=(48, 48), dtype=np.uint8))
            blotches.resize((FILM_SIZE, FILM_SIZE), Image.Resampling.BICUBIC).save(folder / f"{number}.jpg")
        for studies in SIZES:
            for patients, each in (("one_patient", studies), ("many_patients", STUDIES_OF_MANY)):
                with ProcessPoolExecutor(1, get_context("spawn")) as process:
                    measured = process.submit(_measure, folder, model, studies, each).result()
                figures |= {f"timeline_{studies}_of_{patients}_{key}": value for key, value in measured.items()}
    return figures


def _measure(folder: Path, model: str, studies: int, each: int) -> dict[str, float]:
    output = folder / f"{studies}-{each}"
    for count in (2, studies):  # The first only imports what is needed.
        with (folder / "manifest.csv").open("w", newline="") as file:
            rows = ((number // each, f"{number}.jpg", number % each) for number in range(count))
            csv.writer(file).writerows([("patient_id", "image", "day_offset"), *rows])
        started = time.process_time()
        timeline(folder / "manifest.csv", output, model, device="cpu", allow_unfamiliar=True)
    return {
        "cpu_seconds": time.process_time() - started,
        "gigabytes": peak_gigabytes(),
        "output_megabytes": sum(file.stat().st_size for file in output.iterdir()) / 1e6,
    }
