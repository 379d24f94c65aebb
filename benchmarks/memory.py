"""Peak memory of each stage that touches images, on the demo's number of films and on ten times as many.

The model is the smoke preset's, so that it cannot hide growth. The films have the demo's size, and stage 4 makes a
whole pass over them.
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from mrid.project import repository
from mrid.project.settings import preset_params, preset_text, rewrite
from mrid.workspace import Workspace

DEMO_FILMS, FILMS_PER_PATIENT = 5_000, 4
STAGES = "code phantom source parse_reports pack_images build_pairs published_cohorts build_timeline masking_table"
STAGES += " reverse label_findings train_encoder encode_images initialise stage4 generate"
MEASURED = ("pack_images", "encode_images", "stage4", "generate")
# A process inherits its parent's peak, so each stage is started from a bare interpreter.
LARGEST_PROCESS = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
OVERRIDES = {
    "data.val_share": 0.02,
    "images.size": 120,
    "images.crop": 112,
    "findings.enabled": False,
    "features.views": 1,
    "train.batch_size": 64,
    "stage4.epochs": 1,
    "stage4.max_steps": None,
    "model.max_tokens": 12,
}


def run() -> dict[str, float]:
    return {
        f"memory_{stage}_{times}x_gigabytes": value
        for times in (1, 10)
        for stage, value in _measure(times * DEMO_FILMS).items()
    }


def _measure(films: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)
        repository.copy_template(project)
        params = preset_params("smoke", OVERRIDES | {"data.path": str(_write_manifest(project / "films", films))})
        (project / Workspace.params).write_text(rewrite(preset_text("demo"), params)[0])
        peaks = {}
        for stage in STAGES.split():
            if stage == "stage4":  # the earlier stages use the same loader
                (project / Workspace.initial_model).rename(project / Workspace.models / "stage3")
            command = [sys.executable, "-c", LARGEST_PROCESS, sys.executable, "-m", "mrid.stage", stage]
            peaks[stage] = int(subprocess.check_output(command, cwd=project)) * 1024 / 1e9
        return {stage: peaks[stage] for stage in MEASURED}


def _write_manifest(folder: Path, films: int) -> Path:
    folder.mkdir()
    random = np.random.default_rng(0)
    with (folder / "manifest.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["patient_id", "image", "day_offset", "report"])
        for number in range(films):
            Image.fromarray(random.integers(256, size=(128, 128), dtype=np.uint8)).save(folder / f"{number}.jpg")
            patient, visit = divmod(number, FILMS_PER_PATIENT)
            writer.writerow([patient, f"{number}.jpg", visit, f"The effusion measures {number % 90} mm."])
    return folder / "manifest.csv"
