"""Every objective learns, and the decoder learns to compare. The films are features with known severities."""

from typing import NamedTuple

import numpy as np
import pytest
import torch

from mrid.bundle.bundle import Bundle
from mrid.model.building import build_network
from mrid.model.decoders.search import Search
from mrid.model.inputs import Study
from mrid.project.settings import preset_params
from mrid.text.masking import WordMasker, masking_table
from mrid.training.checkpoint import Checkpoint
from mrid.training.curriculum import CurriculumStage, StageData
from mrid.training.features import CachedFeatures
from mrid.training.loop import Trainer
from mrid.training.samples import Sample
from mrid.training.starting_model import add_decoder
from tests.language_models import tiny_language_model
from tests.tiny import ALONE, IMAGES

pytestmark = pytest.mark.xdist_group("learning")

FINDINGS, WAYS = ("edema", "pneumonia", "consolidation", "pneumothorax"), ("improved", "stable", "worse")
TOKENS, WIDTH, STEPS = 5, 32, 300
SMALLER = {"model.width": 48, "model.text_layers": 1, "model.projection_width": 32, "train.learning_rate": 0.005}
PARAMS = preset_params("demo", SMALLER | {"stage3.shuffle_sentences": False, "train.precision": "fp32"})


class Films(NamedTuple):
    features: dict
    augmentations: int = 1

    def read(self, image_ids, _):
        return torch.stack([self.features[name] for name in image_ids])


def cohort(patients):
    """One film says little of the change, since each finding starts at any severity."""
    random = np.random.default_rng(0)
    looks, places = random.normal(size=(len(FINDINGS), WIDTH)), random.normal(size=(TOKENS, WIDTH))
    features, samples, ways = {}, [], random.integers(3, size=(patients, len(FINDINGS)))
    for patient, moved in enumerate(ways):
        anatomy, severity = places + 0.2 * random.normal(size=places.shape), random.normal(0, 0.7, len(FINDINGS))
        for name, now in ((f"{patient}a", severity), (f"{patient}b", severity + moved - 1)):
            features[name] = torch.tensor(anatomy + now @ looks, dtype=torch.float32)
        text = " ".join(f"{finding} is {WAYS[way]}." for finding, way in zip(FINDINGS, moved, strict=True))
        samples.append(Sample(Study(f"{patient}b", f"{patient}a"), text, str(patient)))
    return CachedFeatures(Films(features)), samples


def train(folder, stage, decoder=None):
    features, samples = cohort(2100)
    texts = [sample.text for sample in samples[100:]]
    torch.manual_seed(0)
    model = PARAMS.model.model_copy(update={"decoder": decoder})
    bundle = Bundle(*build_network(model, (TOKENS, WIDTH), texts), IMAGES, None)
    if decoder:
        add_decoder(bundle, decoder, folder / "decoder")
    data = StageData(features, WordMasker(masking_table(texts)), samples[100:], samples[:100])
    task = CurriculumStage(bundle, data, stage, PARAMS.train, PARAMS.objectives, ALONE, seed=0)
    curve = Trainer("stage", task, PARAMS.train, ALONE, seed=0).fit(STEPS, Checkpoint(folder / "checkpoint.pt", 600))
    return curve[-1], task.eval(), samples[:100]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return train(tmp_path_factory.mktemp("learning"), PARAMS.stage3)


@pytest.mark.parametrize("column", ["val_mrm", "val_rg"])
def test_words_are_predicted_far_better_than_by_their_frequencies(trained, column):
    assert trained[0][column] < trained[0][f"{column}_guess"] / 2


@pytest.mark.parametrize(
    ("column", "least"), [("val_midm_explained", 0.5), ("val_irc_recall", 0.7), ("val_irm_auroc", 0.7)]
)
def test_each_other_objective_beats_its_guess(trained, column, least):
    row = trained[0]
    assert row[column] > max(least, row[f"{column}_guess"] + row[f"{column}_margin"])


@torch.no_grad()
def share_right(task, samples, shift):
    """Of the reports, when each patient is given the prior of the one who is `shift` further on."""
    network, features, words = task.network, task.maker.features, task.decoder.tokenizer
    images = features.load([Study(f"{patient}b", f"{patient + shift}a") for patient in range(100)], None)
    inputs = network.decoder_inputs(network.encode_images(features.encode(images), {}).tokens, {})
    written = task.decoder.generate(inputs, Search(words.start, words.end, max_tokens=40))
    return np.mean([words.decode(ids).lower() == one.text for ids, one in zip(written, samples, strict=True)])


def test_the_decoder_writes_what_changed_only_if_it_is_given_the_true_prior(trained):
    assert share_right(*trained[1:], shift=0) > 0.8 > 0.3 > share_right(*trained[1:], shift=1)


def test_so_does_a_language_model(tmp_path, monkeypatch):
    """A random one has nothing to keep, so its adapters may go as fast as the rest."""
    monkeypatch.setattr("mrid.model.decoders.language_model.ADAPTER_LEARNING_RATE", 1)
    monkeypatch.setattr("mrid.model.decoders.language_model.REPORTS_IN_A_PASS", 16)
    _, task, samples = train(
        tmp_path, PARAMS.stage4.model_copy(update={"shuffle_sentences": False}), tiny_language_model()
    )
    assert share_right(task, samples, shift=0) > 0.8 > 0.3 > share_right(task, samples, shift=1)
