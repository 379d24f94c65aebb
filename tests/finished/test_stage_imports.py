"""Imports are most of a small stage's time, so each kind of stage has its list of the slow ones."""

import subprocess
import sys

import pytest

from tests.projects import ENVIRONMENT

SLOW = """
    accelerate dvc dvclive kernels matplotlib mlflow numpy openai pandas peft scipy sklearn spacy sympy tensorboard
    torch torch._dynamo transformers wandb
"""
RUN = f"""
import sys
from mrid import run_stage
from mrid.imports import own_process
own_process()
for name in sys.argv[1:]:
    run_stage(name, overrides={{"features.cache": name != "encode_images", "finetune.epochs": 0}})
print(*sorted(set({SLOW.split()}) & set(sys.modules)))
"""


@pytest.mark.parametrize(
    ("stages", "imported"),
    [
        ("code require_gpu check_weights stage0 final_model", ""),
        (
            "source parse_reports published_cohorts build_pairs build_timeline build_labels reverse label_findings "
            "encode_images finetune evaluate report",
            "numpy pandas spacy",
        ),
        ("initialise stage2", "numpy pandas torch"),
    ],
    ids=["idle", "tables", "training"],
)
def test_a_stage_imports_only_what_it_needs(project, stages, imported):
    command = [sys.executable, "-c", RUN, *stages.split()]
    assert subprocess.check_output(command, cwd=project, env=ENVIRONMENT, text=True).strip() == imported
