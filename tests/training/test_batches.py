from collections import Counter
from itertools import permutations

import pandas as pd
import pytest
import torch

from mrid.errors import MridError
from mrid.model.inputs import Study
from mrid.text.sentences import split_sentences
from mrid.training.samples import Sample, forward_samples, reversed_samples
from tests.settings import stage_params
from tests.tiny import SAMPLES, TEXTS, no_timeline, tiny_trainer

PAIRS = pd.DataFrame(
    {
        "patient_id": ["p", "p", "q", "r"],
        "study_id": ["1", "2", "3", "4"],
        "image_id": ["a", "b", "c", "d"],
        "prior_image_id": [None, "a", None, "x"],
        "split": ["train", "train", "val", "test"],
    }
)
REPORTS = pd.DataFrame({"study_id": ["4", "3", "2", "1"], "text": ["four", "three", "two", "one"]})


def test_single_studies_are_trained_on_only_when_asked():
    assert forward_samples(PAIRS, REPORTS, "train", single_studies=False) == [Sample(Study("b", "a"), "two", "p")]
    assert forward_samples(PAIRS, REPORTS, "train", single_studies=True) == [
        Sample(Study("a"), "one", "p"),
        Sample(Study("b", "a"), "two", "p"),
    ]
    with pytest.raises(MridError, match=r"train\.single_studies"):
        forward_samples(PAIRS[:1], REPORTS, "train", single_studies=False)
    assert forward_samples(PAIRS, REPORTS, "val", single_studies=False) == []


def test_a_reversed_sample_swaps_the_films_of_an_accepted_training_pair():
    assert reversed_samples(PAIRS, REPORTS.assign(accepted=[True, False, True, False]), no_timeline()) == [
        Sample(Study("a", "b"), "two")
    ]
    assert reversed_samples(PAIRS, REPORTS.assign(accepted=False), no_timeline()) == []


def test_each_epoch_takes_each_sample_once_in_a_new_order():
    trainer = tiny_trainer(samples=(SAMPLES * 2)[:14], batch_size=4)
    rows = [row for step in range(7) for row in trainer.rows(step)]
    assert sorted(rows[:14]) == sorted(rows[14:]) == list(range(14))
    assert rows[:14] != rows[14:]
    assert Counter(tiny_trainer(samples=SAMPLES[:2], batch_size=6).rows(0)) == {0: 3, 1: 3}


@pytest.mark.parametrize("shuffle", [True, False])
def test_shuffling_reorders_whole_sentences_in_training_alone(shuffle):
    trainer = tiny_trainer(stage_params(rg=1, shuffle_sentences=shuffle), SAMPLES[2:3], batch_size=1)
    maker = trainer.task.maker
    seen = {maker.tokenizer.decode(trainer.load(step)[0].targets.ids[:-1].tolist()) for step in range(40)}
    assert len(seen) == (6 if shuffle else 1)
    assert all(sorted(split_sentences(text)) == sorted(split_sentences(TEXTS[2])) for text in seen)
    assert maker.tokenizer.decode(maker.for_validation(SAMPLES[2:3]).targets.ids[:-1].tolist()) == TEXTS[2]


def test_list_marks_do_not_survive_a_shuffle():
    first, second, third = sentences = split_sentences(TEXTS[2])
    numbered = SAMPLES[2]._replace(text=f"1. {first} 2) {second} 3.{third}")
    trainer = tiny_trainer(stage_params(rg=1, shuffle_sentences=True), [numbered], batch_size=1)
    seen = {trainer.task.maker.tokenizer.decode(trainer.load(step)[0].targets.ids[:-1].tolist()) for step in range(40)}
    assert seen == set(map(" ".join, permutations(sentences)))


def test_only_a_whole_report_teaches_the_decoder_to_stop():
    maker = tiny_trainer().task.maker
    for words, stops in ((19, True), (20, False), (50, False)):
        targets = maker.for_validation([Sample(Study("a"), "edema " * words)]).targets
        assert len(targets.ids) == 20
        assert (maker.tokenizer.end in targets.ids) == stops


def test_a_pair_shares_one_augmentation_and_each_step_draws_new_ones():
    trainer = tiny_trainer()
    first, second = (trainer.load(step)[0].images for step in range(2))
    assert torch.equal(first.augmentations[first.paired], first.augmentations[8:])
    assert len(torch.cat([first.augmentations, second.augmentations]).unique(dim=0)) == 16
