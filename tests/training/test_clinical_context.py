"""Training with earlier films, intervals, the prior report and the indication."""

import pytest
import torch

from mrid.distributed import DistributedContext
from mrid.model.inputs import ClinicalContext
from mrid.seeds import random_for
from tests.settings import stage_params
from tests.tiny import EVERYTHING, INFORMED, SAMPLES, gradients, tiny_trainer


def test_each_part_is_hidden_at_the_rate_and_apart_from_the_others():
    whole = ClinicalContext(1.0, (("a", 2.0), ("b", 3.0)), "report", "question")
    drawn = [whole.with_dropout(0.25, random_for(place)) for place in range(2000)]
    hidden = torch.tensor([[not x.days, len(x.earlier) < 2, not x.prior_report, not x.indication] for x in drawn]) * 1.0
    torch.testing.assert_close(hidden.T @ hidden / 2000, 0.0625 + 0.1875 * torch.eye(4), atol=0.03, rtol=0)
    assert all(days is None for one in drawn if not one.days for _, days in one.earlier)
    assert whole.with_dropout(0.0, random_for(0)) == whole


def test_every_new_weight_learns_and_only_the_decoder_reads_context():
    def reached(stage):
        trainer = tiny_trainer(stage, INFORMED, model=EVERYTHING, objectives={"background_dropout": 0.0})
        trainer.backward(trainer.load(0))
        added = {name for name, _ in trainer.task.network.named_parameters() if name.startswith("extensions")}
        return added, {name for name, gradient in gradients(trainer.task.network).items() if gradient.any()}

    added, moved = reached(stage_params(rg=1))
    assert len(added) > 20 and added <= moved
    _, moved = reached(stage_params(mrm=1, midm=1, irc=1, irm=1))
    assert {name.split(".")[1] for name in added & moved} == {"history"}


def test_validation_sees_whole_contexts():
    losses = []
    for samples, rate in ((INFORMED, 0.0), (INFORMED, 1.0), (SAMPLES, 0.0)):
        task = tiny_trainer(model=EVERYTHING, objectives={"background_dropout": rate}).task.eval()
        task._validation = samples
        with torch.no_grad():
            losses.append(task.validate()["val_rg"])
    assert losses[0] == losses[1] != losses[2]


@pytest.mark.parametrize(("device", "precision"), [("meta", "fp32"), ("cpu", "bf16")])
def test_a_step_with_everything_on_keeps_to_its_device_and_precision(device, precision):
    options = {"model": EVERYTHING, "precision": precision}
    trainer = tiny_trainer(samples=INFORMED, distributed=DistributedContext(torch.device(device)), **options)
    loss = trainer.backward(trainer.load(0))["loss"]
    assert loss.is_meta or loss.isfinite()
