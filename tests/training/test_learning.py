"""Every objective learns, and the decoder learns to compare. The films are features with known severities."""

from typing import NamedTuple

import numpy as np
import pytest
import torch

from mrid.bundle.bundle import Bundle
from mrid.model.building import build_network
from mrid.model.decoders.search import Search, beam_search
from mrid.model.inputs import Study
from mrid.project.settings import preset_params
from mrid.text.masking import WordMasker, masking_table
from mrid.training.checkpoint import Checkpoint
from mrid.training.curriculum import CurriculumStage, StageData
from mrid.training.features import CachedFeatures
from mrid.training.loop import Trainer
from mrid.training.samples import Sample
from tests.tiny import ALONE, IMAGES

pytestmark = pytest.mark.xdist_group("learning")

FINDINGS, WAYS = ("edema", "pneumonia", "consolidation", "pneumothorax"), ("improved", "stable", "worse")
TOKENS, WIDTH, STEPS = 5, 32, 300
SMALLER = {"model.width": 48, "model.text_layers": 1, "model.projection_width": 32, "train.learning_rate": 0.005}
PARAMS = preset_params("demo", SMALLER | {"stage3.shuffle_sentences": False})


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


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    features, samples = cohort(2100)
    texts = [sample.text for sample in samples[100:]]
    torch.manual_seed(0)
    network, tokenizer = build_network(PARAMS.model, (TOKENS, WIDTH), texts)
    data = StageData(features, WordMasker(masking_table(texts)), samples[100:], samples[:100])
    task = CurriculumStage(
        Bundle(network, tokenizer, IMAGES, None), data, PARAMS.stage3, PARAMS.train, PARAMS.objectives, ALONE, seed=0
    )
    checkpoint = Checkpoint(tmp_path_factory.mktemp("learning") / "checkpoint.pt", 600)
    return Trainer("stage", task, PARAMS.train, ALONE, seed=0).fit(STEPS, checkpoint)[-1], task.eval(), samples[:100]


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
def test_the_decoder_writes_what_changed_only_if_it_is_given_the_true_prior(trained):
    _, task, samples = trained
    network, features, tokenizer = task.network, task.maker.features, task.maker.tokenizer

    def share_right(shift):
        images = features.load([Study(f"{patient}b", f"{patient + shift}a") for patient in range(100)], None)
        tokens = network.encode_images(features.encode(images), {}).tokens
        written = beam_search(network.text, tokens, Search(tokenizer.start, tokenizer.end, max_tokens=20))
        return np.mean([tokenizer.decode(ids).lower() == one.text for ids, one in zip(written, samples, strict=True)])

    assert share_right(0) > 0.8 > 0.3 > share_right(1)
