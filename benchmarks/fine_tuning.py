"""On a small cohort, starting from the demo's model against starting afresh, at equal steps.

The parent has seen only the phantom, and the cohort is real films with painted lesions. Both runs use the `cpu`
preset with few steps, and are scored on the same validation patients.
"""

import tempfile
from pathlib import Path

import pandas as pd
import torch

from benchmarks.painted import NIH
from benchmarks.painting import write_painted_cohort
from mrid.console import say
from mrid.evaluation.bootstrap import Bootstrap
from mrid.evaluation.runs.comparison import RunComparison
from mrid.evaluation.runs.statistics import STATISTICS_FILE, RunStatistics
from mrid.project import runner
from mrid.project.settings import preset_params
from mrid.project.stages import STAGES
from mrid.training.start_from import with_parent
from mrid.workspace import Workspace

PATIENTS = {"train": 60, "val": 50}
STEPS = {"findings": 96, "stage1": 20, "stage2": 30, "stage3": 30, "stage4": 220}
SKIPPED = ("code", "require_gpu", "phantom", "check_weights", "finetune", "explain", "report", "final_model")
FIGURES = {
    "clinical_f1": ("lrrg", "ce_rules.f1"),
    "change_f1": ("lrrg", "change_f1"),
    "auroc": ("findings", "auroc"),
    "directions": ("progression.heads", "mean"),
}


def run() -> dict[str, float]:
    parent = Workspace.final_model.resolve()
    if not (NIH.is_dir() and parent.is_dir()):
        say(f"Skipped fine-tuning: it needs the demo's model in {parent}, and NIH ChestX-ray14 in {NIH}.")
        return {}
    with tempfile.TemporaryDirectory() as folder:
        return compare_starts(parent, _small_cohort(Path(folder, "cohort")), "cpu", STEPS, FIGURES)


def compare_starts(
    parent: Path, manifest: Path, preset: str, steps: dict[str, int], figures: dict[str, tuple[str, str]]
) -> dict[str, float]:
    """Each figure afresh, from the parent, and their paired difference, with intervals."""
    torch.set_flush_denormal(True)  # as the training stages do
    shared: dict[str, object] = {"data.path": str(manifest), "evaluate.meteor": False}
    shared |= {f"{block}.{key}": count for block, count in steps.items() for key in ("epochs", "max_steps")}
    # A model that starts from another skips stage 1, so it gets those steps in stage 4.
    inherited = {"model.start_from": str(parent), "stage4.max_steps": steps["stage4"] + steps["stage1"]}
    with tempfile.TemporaryDirectory() as folder:
        afresh = _train_and_score(Path(folder, "afresh"), preset, shared)
        tuned = _train_and_score(Path(folder, "tuned"), preset, shared | inherited)
    groups = RunComparison(afresh, tuned, Bootstrap(1000, 0)).as_json()["groups"]
    return {
        f"fine_tuning_{name}_{run}{suffix}": groups[group][metric][side][key]
        for name, (group, metric) in figures.items()
        for run, side in (("afresh", "a"), ("from_parent", "b"), ("gain", "difference"))
        for suffix, key in (("", "value"), ("_low", "low"), ("_high", "high"))
    }


def _small_cohort(folder: Path) -> Path:
    write_painted_cohort(NIH, folder)
    rows = pd.read_csv(manifest := folder / "manifest.csv")
    place = rows.groupby("split")["patient_id"].rank(method="dense")
    rows[place <= rows["split"].map(PATIENTS)].to_csv(manifest, index=False)
    return manifest


def _train_and_score(project: Path, preset: str, overrides: dict[str, object]) -> RunStatistics:
    """The stages run in this process, since starting each would take as long as the training."""
    workspace = Workspace(project)
    params = with_parent(preset_params(preset, overrides), workspace)
    for stage in STAGES.values():
        if stage.name not in SKIPPED:
            runner.run(stage, params, workspace)
    return RunStatistics.from_bytes((workspace.scores / STATISTICS_FILE).read_bytes())
