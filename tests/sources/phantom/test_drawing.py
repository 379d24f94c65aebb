from dataclasses import replace
from itertools import pairwise
from random import Random

import numpy as np
import pytest

from mrid.sources.phantom.anatomy import Anatomy
from mrid.sources.phantom.course import GRADES, sample_lesion
from mrid.sources.phantom.drawing import Technique, draw_frontal, draw_masks
from mrid.text.vocabulary import PROGRESSION_FINDINGS


def scene(finding, seed):
    random = Random(seed)
    return Anatomy.sample(random), sample_lesion(finding, 2, random), Technique.sample(random)


def pixels(anatomy, findings, technique, shrink=1):
    return np.asarray(draw_frontal(anatomy, findings, technique).reduce(shrink), dtype=float)


@pytest.mark.parametrize("finding", PROGRESSION_FINDINGS)
def test_every_step_of_severity_shows_at_128_px(finding):
    sign = -1 if finding == "pneumothorax" else 1
    for seed in range(10):
        anatomy, lesion, technique = scene(finding, seed)
        course = [{}, *({finding: replace(lesion, grade=grade)} for grade in GRADES)]
        for milder, worse in pairwise(pixels(anatomy, findings, technique, shrink=2) for findings in course):
            assert (sign * (worse - milder) >= 8).sum() > 50


@pytest.mark.parametrize("finding", PROGRESSION_FINDINGS)
def test_the_mask_follows_the_finding_through_the_pose(finding):
    for seed in range(10):
        anatomy, lesion, technique = scene(finding, seed)
        effect = np.abs(pixels(anatomy, {finding: lesion}, technique) - pixels(anatomy, {}, technique))
        mask = draw_masks(anatomy, {finding: lesion}, technique)[finding]
        assert mask[effect > 20].mean() > 0.9
        assert (effect[mask] > 3).mean() > 0.85


@pytest.mark.parametrize("finding", ["consolidation", "pleural_effusion", "pneumonia", "pneumothorax"])
def test_the_patients_left_is_on_the_viewers_right(finding):
    anatomy, lesion, technique = scene(finding, 0)
    left, right = (
        draw_masks(anatomy, {finding: replace(lesion, side=side)}, technique)[finding].nonzero()[1].mean()
        for side in ("left", "right")
    )
    assert right < 108 and left > 148


def test_air_rises_and_fluid_sinks():
    rows = {}
    for finding in ("pneumothorax", "edema", "pleural_effusion"):
        anatomy, lesion, technique = scene(finding, 0)
        rows[finding] = draw_masks(anatomy, {finding: lesion}, technique)[finding].nonzero()[0].mean()
    assert rows["pneumothorax"] + 20 < rows["edema"] < rows["pleural_effusion"] - 20


def test_an_unchanged_chest_never_gives_the_same_film():
    anatomy, _, technique = scene("edema", 0)
    first = pixels(anatomy, {}, technique)
    for seed in range(1, 6):
        assert np.abs(pixels(anatomy, {}, Technique.sample(Random(seed))) - first).mean() > 5
