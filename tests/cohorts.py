"""Small cohorts of blotchy films, and the pipeline's stages run on them in this process."""

import pandas as pd

from mrid.project.settings import preset_params
from tests.projects import run_stages
from tests.use import write_film

DATA_STAGES = ("source", "parse_reports", "pack_images", "build_pairs", "reverse", "masking_table", "label_findings")
UNTRAINED = (*DATA_STAGES, "stage0", "train_encoder", "initialise")
COURSES = (
    ("There is {}.", "The {} has increased.", "The {} is unchanged."),
    ("There is {}.", "The {} has improved.", "The {} has resolved."),
)
QUICK = {
    "runtime.workers": 1,
    "runtime.device": "cpu",
    "model.max_tokens": 12,
    "findings.max_steps": 2,
    "features.views": 1,
    "evaluate.resamples": 1000,
    "finetune.max_steps": 0,
    "generate.beams": 1,
    **{f"stage{number}.max_steps": 1 for number in range(1, 5)},
}


def cohort_rows(name, findings):
    """Three visits each of 10 training, 4 validation and 4 test patients, who all have every one of the findings."""
    return pd.DataFrame(
        {
            "patient_id": f"{name}{patient}",
            "study_id": f"{name}{patient}v{visit}",
            "image": f"{name}{patient}v{visit}.png",
            "day_offset": 3 * visit,
            "split": split,
            "report": " ".join(COURSES[(patient + k) % 2][visit].format(one) for k, one in enumerate(findings)),
        }
        for patient, split in enumerate(["train"] * 10 + ["val"] * 4 + ["test"] * 4)
        for visit in range(3)
    )


def write_cohort(folder, rows):
    folder.mkdir(exist_ok=True)
    for name in rows["image"]:
        write_film(folder / name)
    rows.to_csv(folder / "manifest.csv", index=False)
    return folder / "manifest.csv"


def quick_params(data, overrides=None):
    return preset_params("smoke", QUICK | {"data.path": str(data)} | (overrides or {}))


def run_project(folder, manifest, stages, overrides=None):
    """Returns the parameters that the stages ran with."""
    folder.mkdir(exist_ok=True)
    return run_stages(" ".join(stages), quick_params(manifest, overrides), folder)
