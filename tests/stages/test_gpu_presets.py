"""The presets for GPUs, on the CPU, with real weights. Each takes a few minutes."""

import gc
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors import safe_open

import mrid
from mrid.cli.project import init
from mrid.files import read_json
from mrid.params.loading import read_params
from mrid.workspace import Workspace

CURRICULUM = ("stage1", "stage2", "stage3", "stage4")
BRIEFLY = [
    *(f"{stage}.max_steps=1" for stage in ("findings", *CURRICULUM, "finetune")),
    "phantom.patients=16",
    "findings.batch_size=2",
    "train.batch_size=2",
    "model.max_tokens=16",
    "reversal.backend=rules",
    "evaluate.chexbert=null",
    "evaluate.meteor=false",
    "evaluate.resamples=100",
    "runtime.device=cpu",
]
# Small models of the same architectures as CXR-BERT-general and RAD-DINO.
BERT, DINO = "model.text_encoder=sentence-transformers/all-MiniLM-L6-v2", "model.image_encoder=facebook/dinov2-small"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DVC_ROOT", raising=False)
    yield tmp_path
    shutil.rmtree(tmp_path / Workspace.models, ignore_errors=True)


def word_embeddings(model):
    with safe_open(Workspace.models / model / "model.safetensors", "pt") as weights:
        return weights.get_tensor("text.words.weight")[:1000].clone()


@pytest.mark.slow
@pytest.mark.parametrize(("preset", "stand_ins", "grid"), [("gpu", [BERT], 7), ("paper", [BERT, DINO], 16)])
def test_every_stage_takes_a_real_step(project, preset, stand_ins, grid):
    init(project, preset, assignments=[*BRIEFLY, *stand_ins])
    for stage in read_params(Workspace.pipeline)["stages"]:
        mrid.run_stage(stage)
        gc.collect()  # as the end of its process would

    for curve in CURRICULUM + ("encoder",) * (preset == "gpu"):
        [[step, loss, norm]] = pd.read_csv(Workspace.curves / f"{curve}.csv")[
            ["step", "loss", "gradient_norm"]
        ].to_numpy()
        assert step == 1 and 0 < loss < np.inf and 0 < norm < np.inf
    trained = [word_embeddings(model) for model in ("initial", *CURRICULUM, "classifiers/supervised")]
    assert not any(map(torch.equal, trained, trained[1:]))
    network = read_json(Workspace.final_model / "config.json")["network"]
    assert (network["width"], network["text_layers"], network["image_grid"]) == (384, 6, grid)
    assert bool(network["state_findings"]) == (preset == "gpu")
    assert 0 <= read_json(Workspace.metrics)["lrrg"]["bleu1"] <= 1
