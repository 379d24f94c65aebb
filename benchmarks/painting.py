"""A cohort of real chest films with lesions painted on, so that anatomy and pose are real and every change is known.

The films are NIH ChestX-ray14's, in each patient's own order. The course of each lesion and the reports' wording are
the phantom's, but the shapes are not, and they are placed with no knowledge of where the lungs lie.
"""

from collections.abc import Iterator
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.record import Truth
from mrid.sources.phantom.course import Findings, Lesion, compare, first_findings, next_findings
from mrid.sources.phantom.report import describe, describe_change

SIDE = 128
MOST_VISITS = 6
Y, X = (np.mgrid[:SIDE, :SIDE] + 0.5) / SIDE
# The patient's left is on the film's right.
LUNG_CENTRES = {"left": (0.70,), "right": (0.30,), "bilateral": (0.30, 0.70)}
ZONE_HEIGHTS = {"upper": 0.30, "middle": 0.45, "lower": 0.60}
SPLITS = ("val", "test", *["train"] * 8)
NORMAL_SENTENCES = ("The trachea is midline.", "The bones are intact.", "The hila are unremarkable.")


def write_painted_cohort(nih: Path, folder: Path) -> dict[str, Truth]:
    """Write `manifest.csv` and its films, and return what is on each study's."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    truth: dict[str, Truth] = {}
    for number, (patient, files) in enumerate(_normal_series(nih)):
        random = Random(f"painted {patient}")
        before, now = None, first_findings(random)
        for visit, file in enumerate(files):
            study = f"p{patient}v{visit}"
            paint(Image.open(file), now).save(folder / f"{study}.png")
            truth[study] = now, before
            row = {"patient_id": patient, "study_id": study, "image": f"{study}.png", "day_offset": 7 * visit}
            rows.append(row | {"split": SPLITS[number % len(SPLITS)], "report": _report(now, before, random)})
            before, now = now, next_findings(now, random)
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
    return truth


def paint(film: Image.Image, lesions: Findings) -> Image.Image:
    pixels = np.asarray(film.convert("L").resize((SIDE, SIDE))) / 255
    dense, clear = np.quantile(pixels, [0.9, 0.04])
    for lesion in lesions.values():
        for centre in LUNG_CENTRES[lesion.side]:
            pixels += _cover(lesion, centre) * ((clear if lesion.finding == "pneumothorax" else dense) - pixels)
    return Image.fromarray((255 * pixels).round().astype(np.uint8))


def _cover(lesion: Lesion, centre: float) -> np.ndarray:
    """How much of each pixel the lesion hides, from 0 to 1."""
    random, size = np.random.default_rng(lesion.seed), lesion.grade * lesion.extent
    x, y = centre + random.uniform(-0.03, 0.03), ZONE_HEIGHTS[lesion.zone] + random.uniform(-0.03, 0.03)
    outward = (X - centre) * np.sign(centre - 0.5)
    if lesion.finding == "pleural_effusion":
        return 0.85 * _step(Y - 0.76 + 0.07 * size + 0.25 * outward, 0.02) * _blob(centre, 0.62, 0.19, 0.32, 0.08)
    if lesion.finding == "pneumothorax":
        shrunk = _blob(centre - 0.015 * size * np.sign(centre - 0.5), 0.47 + 0.045 * size, 0.17, 0.33, 0.03)
        return 0.75 * _blob(centre, 0.45, 0.16, 0.33, 0.05) * (1 - shrunk)
    if lesion.finding == "edema":
        return (0.1 + 0.11 * size) * _blob(0.5 + 0.7 * (centre - 0.5), 0.47, 0.1 + 0.012 * size, 0.2, 0.3)
    if lesion.finding == "consolidation":
        return 0.7 * _blob(x, y, 0.025 + 0.018 * size, 0.03 + 0.02 * size, 0.15)
    spots = random.normal(0, 0.05, (20, 2))[: 5 * lesion.grade]
    return 0.55 * np.max([_blob(x + 0.8 * across, y + down, 0.016, 0.016, 0.3) for across, down in spots], axis=0)


def _blob(x: float, y: float, width: float, height: float, softness: float) -> np.ndarray:
    return _step(1 - np.hypot((X - x) / width, (Y - y) / height), softness)


def _step(values: np.ndarray, softness: float) -> np.ndarray:
    return (1 + np.tanh(values / softness)) / 2


def _normal_series(nih: Path) -> Iterator[tuple[int, list[Path]]]:
    """Films in which NIH's labels have no finding, so that the painted ones are the only ones."""
    files = {file.stem: file for file in (nih / "images").iterdir()}
    table = pd.read_csv(nih / "Data_Entry_2017_v2020.csv").sort_values(["Patient ID", "Follow-up #"])
    for patient, names in table[table["Finding Labels"] == "No Finding"].groupby("Patient ID")["Image Index"]:
        if len(names) > 1:
            yield patient, [files[Path(name).stem] for name in names[:MOST_VISITS]]


def _report(now: Findings, before: Findings | None, random: Random) -> str:
    if before is None:
        sentences = [describe(lesion, random) for lesion in now.values()]
    else:
        sentences = [describe_change(change, random) for change in compare(before, now).values()]
    random.shuffle(sentences)
    return " ".join([*sentences, *random.sample(NORMAL_SENTENCES, 2)])
