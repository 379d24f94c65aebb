import resource
import signal
from itertools import pairwise

import pandas as pd
import pytest
import torch

from mrid.distributed import DistributedContext
from mrid.errors import MridError
from mrid.model.inputs import Study
from mrid.model.packing import Layout
from mrid.params.schema import Duration
from mrid.training.checkpoint import Checkpoint
from mrid.training.finetuning import ProgressionTask, share_of_patients
from mrid.training.loop import Trainer, count_steps, learning_rate
from mrid.training.objectives.momentum import Queue
from tests.language_models import tiny_language_model
from tests.settings import stage_params, train_params
from tests.tiny import ALONE, EVERYTHING, INFORMED, gradients, tiny_bundle, tiny_encoder, tiny_features, tiny_trainer

LABELS = pd.DataFrame(
    [("a", "b", "edema", "improving"), ("a", "b", "pneumonia", "stable"), ("b", "a", "edema", "worsening")],
    columns=["image_id", "prior_image_id", "finding", "direction"],
)


@pytest.fixture
def checkpoint(tmp_path):
    return Checkpoint(tmp_path / "checkpoint.pt", seconds_between=0)


def progression_trainer(distributed=ALONE):
    studies = {pair: Study(*pair) for pair in (("a", "b"), ("b", "a"))}
    train = train_params(batch_size=2, learning_rate=3e-3, precision="fp32")
    task = ProgressionTask(tiny_bundle(), tiny_features(distributed.device), LABELS, studies, train, 0, distributed)
    return Trainer("supervised", task, train, distributed, 0)


def test_the_rate_warms_up_linearly_then_falls_as_a_cosine():
    rates = [learning_rate(step, 110, train_params(learning_rate=2.0, warmup=1 / 11)) for step in range(110)]
    assert rates[:10] == pytest.approx([0.2 * step for step in range(1, 11)])
    assert (rates[35], rates[60]) == pytest.approx((1 + 0.5**0.5, 1))
    assert all(later < earlier for earlier, later in pairwise(rates[10:])) and 0 < rates[-1] < 0.001


@pytest.mark.parametrize(("epochs", "most", "steps"), [(2, None, 7), (2, 5, 5), (0.5, 9, 2), (0, None, 0), (3, 0, 0)])
def test_a_stage_ends_at_its_epochs_or_its_steps(epochs, most, steps):
    assert count_steps(Duration(epochs=epochs, max_steps=most), samples=100, batch_size=32) == steps


def test_training_lowers_the_losses_and_leaves_the_image_encoder_alone(checkpoint):
    trainer = tiny_trainer(objectives={"momentum": 0.8})
    before = {name: weight.clone() for name, weight in trainer.task.network.named_parameters()}
    curve = trainer.fit(30, Checkpoint(checkpoint.path, 99))
    for name in ("mrm", "midm", "irc", "rg", "val_rg"):
        assert curve[-1][name] < 0.95 * curve[0][name], name
    unmoved = [name for name, weight in trainer.task.network.named_parameters() if torch.equal(weight, before[name])]
    assert not unmoved
    encoder = trainer.task.maker.features.encoder
    torch.testing.assert_close(encoder.state_dict(), tiny_encoder().state_dict(), atol=0, rtol=0)
    assert all(weight.grad is None for weight in encoder.parameters())


def test_the_temperature_comes_back_from_its_bound():
    trainer = tiny_trainer(stage_params(irc=1))
    network = trainer.task.network
    network.log_temperature.data.fill_(-9)
    trainer.step(trainer.load(0), rate=0.01)
    assert network.temperature.item() == pytest.approx(0.01)
    trainer.step(trainer.load(1), rate=0.01)
    assert network.temperature > 0.01001


def test_gradients_are_clipped_to_norm_one():
    trainer = tiny_trainer()
    assert trainer.step(trainer.load(0), rate=0)["gradient_norm"] > 2
    assert torch.nn.utils.get_total_norm(gradients(trainer.task).values()) == pytest.approx(1, abs=1e-4)


def test_accumulation_gives_the_whole_batchs_gradient():
    whole, parts = (tiny_trainer(stage_params(mrm=1, midm=1, rg=1), accumulation=count) for count in (1, 4))
    torch.testing.assert_close(parts.backward(parts.load(0))["loss"], whole.backward(whole.load(0))["loss"])
    torch.testing.assert_close(gradients(parts.task.network), gradients(whole.task.network))


def test_recomputing_activations_changes_no_gradient():
    found = []
    for recompute in (False, True):
        trainer, calls = tiny_trainer(model={"dropout": 0.2}), []
        trainer.task.network.recompute_activations(recompute)
        trainer.task.network.text.layers[0].register_forward_pre_hook(lambda *_, calls=calls: calls.append(1))
        torch.manual_seed(0)
        trainer.backward(trainer.load(0))
        found.append((gradients(trainer.task.network), len(calls)))
    torch.testing.assert_close(found[0][0], found[1][0])
    assert found[1][1] == 2 * found[0][1]


def test_attending_text_by_text_changes_no_loss_or_gradient(monkeypatch):
    found, calls = [], []
    monkeypatch.setattr(Layout, "split", lambda *given, split=Layout.split: calls.append(1) or split(*given))
    for width in (25, 24):
        assert not calls
        monkeypatch.setattr("mrid.model.layers.WIDE", width)
        trainer = tiny_trainer(samples=INFORMED, model=EVERYTHING)
        found.append((trainer.backward(trainer.load(0)), gradients(trainer.task.network)))
    assert calls
    torch.testing.assert_close(*found)


def test_bf16_stays_close_to_fp32():
    full, half = (tiny_trainer(precision=precision) for precision in ("fp32", "bf16"))
    expected, values = full.backward(full.load(0)), half.backward(half.load(0))
    torch.testing.assert_close(values, expected, rtol=0.03, atol=0.03)
    assert values["rg"] != expected["rg"]


@pytest.mark.parametrize("make", [tiny_trainer, progression_trainer])
def test_a_step_makes_no_tensor_on_another_device_and_reads_none_back(make):
    """The meta device has shapes and no values, so it refuses a stray CPU tensor and anything that would wait."""
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_leaves

    class OneDevice(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments=(), options=None):
            tensors = [leaf for leaf in tree_leaves((arguments, options)) if torch.is_tensor(leaf) and leaf.ndim]
            assert len({tensor.device for tensor in tensors}) <= 1, operation
            return operation(*arguments, **options or {})

    trainer = make(distributed=DistributedContext(torch.device("meta")))
    batches = trainer.load(0)
    with OneDevice():
        assert trainer.backward(batches)["loss"].is_meta
        trainer.task.after_step()


def test_the_queue_wraps_around_whatever_the_batch():
    queue = Queue(length=5, width=2)
    for keys, expected in (([1, 2, 3], {1, 2, 3, -1}), ([4, 5, 6], {2, 3, 4, 5, 6}), (range(7, 14), set(range(9, 14)))):
        keys = torch.tensor(keys)
        queue.push(keys[:, None] * torch.ones(2), keys[:, None] * -torch.ones(2), keys)
        assert set(queue.keys.tolist()) == expected
    assert queue.images[:, 0].tolist() == queue.keys.tolist() == (-queue.texts[:, 1]).tolist()
    assert len(tiny_trainer().task.objectives.irc.queue.keys) == 8


def test_keep_best_restores_the_epoch_with_the_lowest_validation_loss(checkpoint):
    trainer, losses, seen = tiny_trainer(stage_params(rg=1)), iter([3.0, 1.0, 2.0]), []
    bias = trainer.task.network.text.word_bias
    trainer.task.validate = lambda: seen.append(bias.clone()) or {"val_rg": next(losses)}
    trainer.fit(3, checkpoint, keep_best=True)
    assert torch.equal(bias, seen[1]) and not torch.equal(bias, seen[2])


@pytest.mark.parametrize(("stop", "decoder"), [(1, None), (4, None), (6, None), (4, "gpt2")])
def test_a_resumed_run_ends_with_the_same_bits(tmp_path, checkpoint, stop, decoder):
    model = {"dropout": 0.1, "decoder": decoder and tiny_language_model(decoder)}
    whole, stopped, resumed = (tiny_trainer(model=model, batch_size=3) for _ in range(3))
    curve = whole.fit(7, Checkpoint(tmp_path / "other.pt", 99), keep_best=True)
    load = stopped.load
    stopped.load = lambda step: load(step) if step < stop else 1 / 0
    with pytest.raises(ZeroDivisionError):
        stopped.fit(7, checkpoint, keep_best=True)
    assert checkpoint.load()["progress"]["step"] == stop
    assert [row["loss"] for row in resumed.fit(7, checkpoint, keep_best=True)] == [row["loss"] for row in curve]
    torch.testing.assert_close(resumed.task.state_dict(), whole.task.state_dict(), atol=0, rtol=0)


def test_a_non_finite_loss_names_the_objective_and_step_and_spares_the_checkpoint(checkpoint):
    trainer, steps = tiny_trainer(batch_size=1), iter(range(1, 99))
    head = trainer.task.objectives.midm.head
    trainer.task.objectives.irm.head.register_forward_hook(lambda _, __, out: out / 0 * 0 if next(steps) == 5 else out)
    with pytest.raises(MridError, match="irm is not finite at step 5"):
        trainer.fit(120, checkpoint)
    assert head.weight.isnan().any()
    saved = checkpoint.load()
    assert saved["progress"]["step"] == 3 and all(value.isfinite().all() for value in saved["task"].values())


def test_a_full_disk_names_the_cause_and_spares_the_checkpoint(checkpoint):
    checkpoint.save({"step": 1})
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(MridError, match=r"File too large.*last good checkpoint"):
            checkpoint.save({"weights": torch.zeros(1_000_000)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert checkpoint.load() == {"step": 1}
    assert list(checkpoint.path.parent.iterdir()) == [checkpoint.path]


def test_fine_tuning_is_cross_entropy_on_the_labelled_findings(checkpoint):
    trainer = progression_trainer()
    task = trainer.task
    (batch,) = task.batches([0, 1], seed=0)
    tokens = task.network.encode_images(tiny_features().encode(batch.images), {}).tokens
    answers = task.prompts(task.decoder, task.network.decoder_inputs(tokens, {}))
    torch.testing.assert_close(task(batch)["loss"], -(answers[0, 1, 0] + answers[0, 3, 1] + answers[1, 1, 2]) / 3)
    curve = trainer.fit(20, Checkpoint(checkpoint.path, 99))
    assert curve[-1]["loss"] < 0.7 * curve[0]["loss"]


def test_few_shot_takes_a_seeded_share_of_whole_patients():
    labels = pd.DataFrame({"patient_id": [str(row // 3) for row in range(150)]})
    chosen = share_of_patients(labels, 0.1, seed=0)
    assert len(chosen) == 15 and chosen["patient_id"].nunique() == 5
    assert chosen.equals(share_of_patients(labels[::-1], 0.1, seed=0)[::-1])
    assert not chosen.equals(share_of_patients(labels, 0.1, seed=1))
