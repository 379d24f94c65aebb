"""The `nih` preset on NIH ChestX-ray14, and what its model is worth as a start for a small cohort."""

from pathlib import Path

import pandas as pd

from benchmarks.fine_tuning import compare_starts
from benchmarks.painted import NIH
from benchmarks.projects import finished_project
from mrid.console import say
from mrid.files import read_json
from mrid.sources.nih import COLUMNS, FINDINGS, TABLE
from mrid.tables.read import read_table
from mrid.workspace import Workspace

# Those that are one label of NIH's and one named finding of ours.
EIGHT = sorted(set(FINDINGS.values()) - {"lung_lesion", "pleural_other"})
STEPS = {"findings": 60, "stage1": 2, "stage2": 2, "stage3": 2, "stage4": 2}
FIGURES = {"auroc": ("findings", "auroc"), "came_or_went": ("findings", "came_or_went")}


def run() -> dict[str, float]:
    if not (NIH / TABLE).is_file():
        say(f"Skipped NIH ChestX-ray14: {TABLE} is not in {NIH}.")
        return {}
    with finished_project("--preset=nih", "--data", str(NIH)) as (project, cost):
        return {f"nih_{name}": value for name, value in (cost | measure(project) | fine_tune(project)).items()}


def measure(project: Path) -> dict[str, float]:
    metrics = read_json(project / Workspace.evaluation)["findings"]["metrics"]
    return {
        "auroc_of_eight": sum(metrics[f"finding.{finding}.auroc"]["value"] for finding in EIGHT) / len(EIGHT),
        **{key: metrics[key]["value"] for key in ("came_or_went", "came_or_went_wrong_prior", "came_or_went_gain")},
    }


def fine_tune(project: Path) -> dict[str, float]:
    """The cohort is the project's test patients, whom its model has never seen. Half are trained on."""
    files = pd.read_parquet(project / Workspace.source / "images/files.parquet").set_index("image_id")["path"]
    patients = pd.read_parquet(project / Workspace.pairs).query("split == 'test'")["patient_id"]
    films = read_table(NIH / TABLE, COLUMNS)
    films = films[films["patient_id"].isin(patients)]
    labels = films["finding_labels"].str.split("|")
    manifest = project / "small_cohort.csv"
    films[["patient_id"]].assign(
        image=[NIH / files[Path(name).stem] for name in films["image_index"]],
        order=films["follow_up"],
        findings=["|".join(FINDINGS.get(name, name) for name in names) for names in labels],
        split=(pd.factorize(films["patient_id"])[0] % 2).choose(["train", "val"]),
    ).to_csv(manifest, index=False)
    return compare_starts(project / Workspace.final_model, manifest, "nih", STEPS, FIGURES)
