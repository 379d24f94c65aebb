from pathlib import Path

import pytest
import torch
from ruamel.yaml import YAML
from safetensors.torch import load_file

from mrid.distributed import DistributedContext
from mrid.model.building import inherit
from mrid.model.inputs import Study
from mrid.params.schema import ModelParams
from mrid.project.settings import preset_params
from mrid.text.masking import WordMasker, masking_table
from mrid.training.checkpoint import Checkpoint
from mrid.training.curriculum import SINGLE_IMAGE, SingleImageStage, StageData
from mrid.training.loop import Trainer
from mrid.training.samples import Sample
from mrid.workspace import Workspace
from tests.projects import run_stages
from tests.settings import objective_params, single_image_stage, train_params
from tests.tiny import ALONE, SAMPLES, TEXTS, tiny_bundle, tiny_encoder, tiny_features

PIPELINE = Path(__file__).parents[2] / "dvc.yaml"


def single_image_trainer(distributed=ALONE, **weights):
    train = train_params(batch_size=4, precision="fp32", learning_rate=1e-2)
    stage, objectives = single_image_stage(epochs=1, **weights), objective_params(momentum=0.75)
    samples = [Sample(Study(study.image_id), text) for study, text, _ in SAMPLES]
    data = StageData(tiny_features(distributed.device), WordMasker(masking_table(TEXTS)), samples, samples[:2])
    task = SingleImageStage(data.features.encoder, tiny_bundle(), data, stage, train, objectives, distributed, 0)
    return Trainer("stage0", task, train, distributed, seed=0)


@pytest.mark.parametrize("objective", ["mrm", "irc", "rg"])
def test_each_objective_trains_the_image_encoder_and_none_sees_a_prior(objective):
    trainer = single_image_trainer(**{name: int(name == objective) for name in ("mrm", "irc", "rg")})
    (batch,) = trainer.load(0)
    assert len(batch.images.values) == 4 and not len(batch.images.paired)
    trainer.step([batch], rate=0.01)
    before, after = tiny_encoder().state_dict(), trainer.task.image_encoder.state_dict()
    moved = [(after[name] - before[name]).abs().max() for name in before if name.endswith("weight")]
    assert moved and all(0.5e-4 < one < 1.5e-4 for one in moved)  # a ViT's own limit, not the stage's rate
    assert all(weight.grad is None for weight in trainer.task.network.dual.parameters())


def test_the_queue_is_filled_by_a_momentum_copy_of_the_image_encoder():
    trainer = single_image_trainer()
    task, start = trainer.task, tiny_encoder().state_dict()
    trainer.step(trainer.load(0), rate=0.01)
    expected = {name: 0.75 * start[name] + 0.25 * live for name, live in task.image_encoder.state_dict().items()}
    torch.testing.assert_close(task.objectives.irc.momentum.image_encoder.state_dict(), expected)

    (batch,), slow = trainer.load(1), tiny_features()
    slow.encoder.load_state_dict(expected)
    trainer.backward([batch])
    irc = task.objectives.irc
    tokens = irc.momentum.copy.encode_images(slow.encode(batch.images), {}).tokens
    torch.testing.assert_close(irc.queue.images[4:8], irc.momentum.copy.embed_image(tokens))


def test_a_resume_and_keep_best_restore_the_image_encoder_too(tmp_path):
    whole, stopped, resumed = (single_image_trainer() for _ in range(3))
    whole.fit(2, Checkpoint(tmp_path / "whole.pt", 0))
    load = stopped.load
    stopped.load = lambda step: load(step) if step < 1 else 1 / 0
    with pytest.raises(ZeroDivisionError):
        stopped.fit(2, Checkpoint(tmp_path / "stopped.pt", 0))
    resumed.fit(2, Checkpoint(tmp_path / "stopped.pt", 0))
    torch.testing.assert_close(resumed.task.state_dict(), whole.task.state_dict(), atol=0, rtol=0)

    trainer, losses, seen = single_image_trainer(), iter([1.0, 2.0]), []
    weight = next(trainer.task.image_encoder.parameters())
    trainer.task.validate = lambda: seen.append(weight.clone()) or {"val_rg": next(losses)}
    trainer.fit(4, Checkpoint(tmp_path / "best.pt", 99), keep_best=True)
    assert torch.equal(weight, seen[0]) and not torch.equal(weight, seen[1])


def test_a_step_stays_on_its_device():
    trainer = single_image_trainer(DistributedContext(torch.device("meta")))
    assert trainer.backward(trainer.load(0))["loss"].is_meta


def test_everything_but_the_dual_encoder_is_inherited():
    network, pretrained = tiny_bundle().network, tiny_bundle(dual_layers=1).network
    for weight in pretrained.parameters():
        weight.data.fill_(7)
    inherit(network, pretrained)
    taken = {name for name, weight in network.named_parameters() if (weight == 7).all()}
    assert taken == {name for name, _ in network.named_parameters() if not name.startswith("dual.")}


def test_the_stage_depends_on_the_model_keys_that_it_reads():
    declared = YAML().load(PIPELINE)["stages"]["stage0"]["params"]
    assert {key.removeprefix("model.") for key in declared if key.startswith("model.")} == {
        *ModelParams.model_fields
    } - {*SINGLE_IMAGE, "start_from"}  # A parent is in the fingerprint.


def test_the_curriculum_freezes_the_encoder_that_stage_0_trained(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small = {"phantom.patients": 20, "runtime.workers": 1, "stage0.epochs": 1, "stage0.max_steps": 2}
    small |= {"findings.enabled": False}

    def run(params, *stages):
        run_stages(" ".join(stages), params)

    def encoder(folder):
        return load_file(folder / "image_encoder/model.safetensors")

    params = preset_params("smoke", small)
    run(params, "phantom", "source", "parse_reports", "pack_images", "build_pairs", "masking_table", "reverse")
    run(params, "build_timeline", "train_encoder")
    untrained = encoder(Workspace.models)
    run(params, "stage0", "train_encoder", "encode_images", "initialise", "stage1")
    trained = encoder(Workspace.single_image_model)
    assert not any(torch.equal(trained[name], untrained[name]) for name in trained if name.endswith("weight"))
    torch.testing.assert_close(encoder(Workspace.models / "stage1"), trained, atol=0, rtol=0)
    words = [load_file(f / "model.safetensors")["text.words.weight"] for f in Workspace.models.glob("*[0l]")]
    assert len(words) == 2 and torch.equal(*words)
    assert "stage0.steps" in (Workspace.models / "stage1/README.md").read_text()
