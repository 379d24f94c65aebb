"""Each objective equals a plain version of its equation, in value and in gradient."""

from copy import deepcopy

import pytest
import torch

from mrid.images.transforms import augment
from mrid.model.inputs import Study
from mrid.training.objectives.irm import draw_negatives
from mrid.training.samples import Sample
from tests import plain
from tests.settings import stage_params
from tests.tiny import SAMPLES, TEXTS, gradients, tiny_encoder, tiny_trainer


class Plain:
    """One batch, taken apart into samples."""

    def __init__(self, task, batch, network=None):
        self.task, self.batch, self.tokenizer = task, batch, task.maker.tokenizer
        self.network = network or task.network
        self.ids = batch.texts.ids.split(batch.texts.layout.real.sum(dim=1).tolist())
        self.sentences = [
            frozenset(map(str.strip, self.tokenizer.decode(i[1:-1].tolist()).split("."))) for i in self.ids
        ]
        self.crops = augment(batch.images.values, batch.images.augmentations, 48)
        joined = self.network.visual_projection(tiny_encoder()(self.crops).features)
        self.current = joined[: len(self.ids)]
        self.priors = dict(zip(batch.images.paired.tolist(), joined[len(self.ids) :], strict=True))
        self.visual = [plain.difference(self.network, film, self.priors.get(i)) for i, film in enumerate(self.current)]

    def embeddings(self):
        images = torch.stack([self.network.image_projection(tokens[0]) for tokens in self.visual])
        texts = torch.stack([self.network.text_projection(plain.text(self.network, ids)[0]) for ids in self.ids])
        return images / images.norm(dim=1, keepdim=True), texts / texts.norm(dim=1, keepdim=True)


def assert_same(trainer, batch, name, expected):
    trainer.task.zero_grad()
    expected.backward()
    expected_gradients = gradients(trainer.task)
    assert max(gradient.abs().max() for gradient in expected_gradients.values()) > 1e-3
    torch.testing.assert_close(trainer.backward([batch])[name], expected.detach())
    for key, gradient in gradients(trainer.task).items():
        torch.testing.assert_close(gradient, expected_gradients.pop(key, gradient * 0), atol=2e-5, rtol=1e-3)
    assert not expected_gradients


def prepare(name, samples=SAMPLES, **objectives):
    trainer = tiny_trainer(stage_params(**{name: 1}), samples, objectives=objectives, batch_size=len(samples))
    (batch,) = trainer.load(0)
    return trainer, batch, Plain(trainer.task, batch)


def test_mrm_is_the_mean_surprise_at_masked_pieces():
    trainer, batch, it = prepare("mrm")
    is_masked = torch.zeros(len(batch.texts.ids), dtype=torch.bool).index_fill(0, batch.masked_tokens, True)
    surprises = []
    for ids, masked, visual in zip(it.ids, is_masked.split(list(map(len, it.ids))), it.visual, strict=True):
        assert not masked[0] and not masked[-1]
        states = plain.text(it.network, ids.masked_fill(masked, it.tokenizer.mask), visual)
        surprises += [-plain.log_probabilities(it.network, states[i])[ids[i]] for i in range(len(ids)) if masked[i]]
    assert_same(trainer, batch, "mrm", torch.stack(surprises).mean())


@pytest.mark.parametrize(("where", "over_width"), [("before_encoder", "mean"), ("after_encoder", "sum")])
def test_midm_is_the_error_at_hidden_patches_against_a_fixed_target(where, over_width):
    trainer, batch, it = prepare("midm", mask_images=where, midm_over_width=over_width)
    errors = []
    for (row, prior), patches in zip(it.priors.items(), batch.hidden_patches.tolist(), strict=True):
        assert len(set(patches)) == round(0.6 * 9)
        current, crop = it.current[row].clone(), it.crops[row].clone()
        for patch in patches:
            top, left = 16 * (patch // 3), 16 * (patch % 3)
            current[patch + 1], crop[top : top + 16, left : left + 16] = it.task.objectives.midm.masked_patch, 0.5
        if where == "before_encoder":
            current = it.network.visual_projection(tiny_encoder()(crop[None]).features[0])
        rebuilt = it.task.objectives.midm.head(
            plain.difference(it.network, current, prior, plain.text(it.network, it.ids[row]))
        )
        errors += [(rebuilt[patch + 1] - it.visual[row][patch + 1].detach()).square().sum() for patch in patches]
    assert_same(trainer, batch, "midm", torch.stack(errors).mean() / (24 if over_width == "mean" else 1))


def test_irc_contrasts_with_the_momentum_queue_and_never_with_the_same_report():
    trainer = tiny_trainer(stage_params(irc=1), objectives={"momentum": 0.75, "queue_size": 7}, batch_size=5)
    slow = deepcopy(trainer.task.network)
    (first,), (batch,) = trainer.load(0), trainer.load(1)
    with torch.no_grad():
        earlier = Plain(trainer.task, first, slow)
        queued_images, queued_texts = earlier.embeddings()
    trainer.step([first], rate=0.01)
    with torch.no_grad():
        for follower, leader in zip(slow.parameters(), trainer.task.network.parameters(), strict=True):
            follower.copy_(0.75 * follower + 0.25 * leader)
        slow_images, slow_texts = Plain(trainer.task, batch, slow).embeddings()

    it = Plain(trainer.task, batch)
    reports, losses, skipped = it.sentences + earlier.sentences, [], 0
    directions = zip(it.embeddings(), ([*slow_texts, *queued_texts], [*slow_images, *queued_images]), strict=True)
    for queries, candidates in directions:
        for row, query in enumerate(queries):
            negatives = [other for other, text in zip(candidates, reports, strict=True) if text != reports[row]]
            skipped += len(candidates) - 1 - len(negatives)
            logits = torch.stack([query @ other for other in (candidates[row], *negatives)])
            losses.append(-(logits / it.network.log_temperature.exp()).log_softmax(dim=0)[0])
    assert skipped
    assert_same(trainer, batch, "irc", sum(losses) / 5)


def test_irm_is_binary_cross_entropy_on_each_match_and_two_mismatches():
    trainer, batch, it = prepare("irm")
    wrong_texts, wrong_images = draw_negatives(trainer.task.begin(batch))
    losses = []
    for row in range(len(SAMPLES)):
        for image, text, matched in ((row, row, True), (row, wrong_texts[row], False), (wrong_images[row], row, False)):
            assert matched == (it.sentences[image] == it.sentences[text])
            ids = torch.cat([torch.tensor([it.tokenizer.match]), it.ids[text][1:]])
            chance = it.task.objectives.irm.head(plain.text(it.network, ids, it.visual[image])[0])[0].sigmoid()
            losses.append(-(chance if matched else 1 - chance).log())
    assert_same(trainer, batch, "irm", torch.stack(losses).mean())


def test_negatives_are_drawn_in_proportion_to_similarity_in_both_directions():
    trainer, batch, it = prepare("irm")
    forward, counts = trainer.task.begin(batch), torch.zeros(2, 8, 8)
    torch.manual_seed(0)
    for _ in range(3000):
        noise = -torch.empty(2, 8, 8).exponential_().log()
        forward.batch = batch._replace(group=batch.group._replace(noise=noise))
        counts += torch.nn.functional.one_hot(torch.stack(draw_negatives(forward)), 8)
    images, texts = it.embeddings()
    logits = (images @ texts.T / it.network.temperature).detach()
    same = torch.tensor([[one == other for other in it.sentences] for one in it.sentences])
    expected = torch.stack([logits, logits.T]).masked_fill(same, float("-inf")).softmax(dim=2)
    assert (expected[0] - expected[1]).abs().max() > 0.1
    torch.testing.assert_close(counts / 3000, expected, atol=0.04, rtol=0)


@pytest.mark.parametrize("over_tokens", ["mean", "sum"])
def test_rg_is_the_surprise_at_each_next_token(over_tokens):
    trainer, batch, it = prepare("rg", rg_over_tokens=over_tokens)
    surprises = []
    for ids, visual in zip(it.ids, it.visual, strict=True):
        states = plain.text(it.network, torch.cat([torch.tensor([it.tokenizer.start]), ids[1:-1]]), visual, causal=True)
        surprises += -plain.log_probabilities(it.network, states)[range(len(states)), ids[1:]]
    assert_same(trainer, batch, "rg", sum(surprises) / len(surprises if over_tokens == "mean" else SAMPLES))


def test_midms_target_has_no_dropout_noise():
    trainer = tiny_trainer(stage_params(midm=1), model={"dropout": 0.5})
    first, second = (trainer.backward(trainer.load(0)) for _ in range(2))
    assert first["midm"] != second["midm"] and first["midm_target_variance"] == second["midm_target_variance"]


def test_the_loss_is_the_weighted_sum_and_sharing_work_changes_no_objective():
    together = tiny_trainer()
    values = together.backward(together.load(0))
    assert values["loss"] == pytest.approx(sum(values[name] * weight for name, weight in together.task.weights.items()))
    for name in together.task.weights:
        alone = tiny_trainer(stage_params(**{name: 1})).backward(together.load(0))
        assert {key for key in alone if "_" not in key} == {"loss", name}
        torch.testing.assert_close(alone[name], values[name])


@pytest.mark.parametrize(
    "samples",
    [
        SAMPLES[:1],
        SAMPLES[:2],
        [sample._replace(text=TEXTS[0]) for sample in SAMPLES[:4]],
        [Sample(Study(study.image_id), text) for study, text, _ in SAMPLES[:3]],
        [Sample(Study("a", "b"), "."), Sample(Study("c"), "edema " * 99)],
    ],
    ids=["one", "two", "identical", "no priors", "no words and too many"],
)
def test_awkward_batches_train(samples):
    trainer = tiny_trainer(samples=samples, batch_size=len(samples))
    for step in range(2):
        values = trainer.step(trainer.load(step), rate=0.01)
        assert all(value.isfinite() for value in values.values())
    if len({sample.text for sample in samples}) == 1:
        assert values["irc"] == 0


@pytest.mark.parametrize(("weights", "is_held"), [({"irc": 1, "rg": 1}, True), ({"rg": 1}, False)])
def test_the_comparison_is_held_until_only_the_decoder_is_trained(weights, is_held):
    trainer = tiny_trainer(stage_params(**weights), model={"comparison_start": True})
    attention = trainer.task.network.dual.layers[0].cross_attention
    before = attention.output.weight.clone()
    trainer.step(trainer.load(0), rate=0.01)
    assert torch.equal(attention.output.weight, before) == is_held
