"""Training with history, context and swapped negatives."""

import pytest
import torch

from mrid.distributed import DistributedContext
from mrid.model.extensions.clinical_context import ClinicalContext
from mrid.training.backgrounds import partly_forgotten
from mrid.training.directional import states_a_direction
from tests import plain
from tests.settings import stage_params
from tests.tiny import EVERYTHING, INFORMED, SAMPLES, gradients, tiny_trainer
from tests.training.test_objectives import assert_same, prepare


def test_each_part_is_hidden_at_the_rate_and_apart_from_the_others():
    whole = ClinicalContext(1.0, (("a", 2.0), ("b", 3.0)), "report", "question")
    drawn = [partly_forgotten(whole, 0.25, 0, place) for place in range(2000)]
    hidden = torch.tensor([[not x.days, len(x.earlier) < 2, not x.prior_report, not x.indication] for x in drawn]) * 1.0
    torch.testing.assert_close(hidden.T @ hidden / 2000, 0.0625 + 0.1875 * torch.eye(4), atol=0.03, rtol=0)
    assert all(days is None for one in drawn if not one.days for _, days in one.earlier)
    assert partly_forgotten(whole, 0.0, 0, 0) == whole


def test_every_new_weight_learns_and_only_the_decoder_reads_context():
    def reached(stage):
        trainer = tiny_trainer(stage, INFORMED, model=EVERYTHING, objectives={"background_dropout": 0.0})
        trainer.backward(trainer.load(0))
        added = {name for name, _ in trainer.task.network.named_parameters() if name.startswith(("hist", "context"))}
        return added, {name for name, gradient in gradients(trainer.task.network).items() if gradient.any()}

    added, moved = reached(stage_params(rg=1))
    assert len(added) > 20 and added <= moved
    _, moved = reached(stage_params(mrm=1, midm=1, irc=1, irm=1))
    assert {name.split(".")[0] for name in added & moved} == {"history"}


def test_validation_sees_whole_backgrounds():
    losses = []
    for samples, rate in ((INFORMED, 0.0), (INFORMED, 1.0), (SAMPLES, 0.0)):
        task = tiny_trainer(model=EVERYTHING, objectives={"background_dropout": rate}).task.eval()
        task._validation = samples
        with torch.no_grad():
            losses.append(task.validate())
    assert losses[0] == losses[1] != losses[2]


@pytest.mark.parametrize(("device", "precision"), [("meta", "fp32"), ("cpu", "bf16")])
def test_a_step_with_everything_on_keeps_to_its_device_and_precision(device, precision):
    options = {"model": EVERYTHING, "objectives": {"swapped_negatives": True}, "precision": precision}
    trainer = tiny_trainer(samples=INFORMED, distributed=DistributedContext(torch.device(device)), **options)
    loss = trainer.backward(trainer.load(0))["loss"]
    assert loss.is_meta or loss.isfinite()


@pytest.mark.parametrize(
    ("text", "directional"),
    [
        ("No fracture. The left effusion has increased.", True),
        ("New right pneumothorax.", True),
        ("No new consolidation.", False),
        ("The heart is enlarged. Edema is unchanged.", False),
    ],
)
def test_only_a_stated_direction_makes_a_swapped_pair_false(text, directional):
    assert states_a_direction(text) == directional


def test_irm_adds_one_mismatch_for_each_directional_pair_swapped():
    trainer, batch, it = prepare("irm", swapped_negatives=True)
    without, plain_batch, _ = prepare("irm")
    without.task.network = it.network
    rows = [row for row in it.priors if states_a_direction(it.tokenizer.decode(it.ids[row][1:-1].tolist()))]
    assert len(rows) == 5
    summed = without.task(plain_batch)["loss"] * 24
    for row in rows:
        swapped = plain.difference(it.network, it.priors[row], it.current[row])
        ids = torch.cat([torch.tensor([it.tokenizer.match]), it.ids[row][1:]])
        summed = summed - (1 - it.network.match_head(plain.text(it.network, ids, swapped)[0])[0].sigmoid()).log()
    assert_same(trainer, batch, "irm", summed / 29)
