"""The `demo` preset, unchanged, on lesions painted onto real chest films."""

import tempfile
from pathlib import Path

from benchmarks.painting import write_painted_cohort
from benchmarks.projects import REAL_DATA, finished_project, metrics
from benchmarks.record import project_agreement
from mrid.console import say

NIH = REAL_DATA / "nih-chestxray14"


def run() -> dict[str, float]:
    if not NIH.is_dir():
        say(f"Skipped the painted cohort: NIH ChestX-ray14 is not in {NIH}.")
        return {}
    with tempfile.TemporaryDirectory() as folder:
        truth = write_painted_cohort(NIH, Path(folder))
        with finished_project("--data", folder) as (project, cost):
            scored = metrics(project)
            figures = cost | project_agreement(project, truth)
    figures |= {"films": len(truth), "clinical_f1": scored["lrrg"]["ce_rules"]["f1"]}
    figures |= {"change_f1": scored["lrrg"]["change_f1"], "zero_shot": scored["progression"]["zero_shot"]}
    return {f"painted_{name}": value for name, value in figures.items()}
