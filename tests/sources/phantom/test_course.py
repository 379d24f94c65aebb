from collections import Counter

import numpy as np
import pytest

from mrid.sources.phantom.course import Lesion, compare
from mrid.text.vocabulary import DIRECTIONS, PROGRESSION_FINDINGS


def edema(grade):
    return {"edema": Lesion("edema", "bilateral", grade, "middle", 1.0, 0)} if grade else {}


@pytest.mark.parametrize(
    ("before", "after", "event", "direction"),
    [
        (0, 2, "new", "worsening"),
        (2, 3, "worse", "worsening"),
        (2, 2, "same", "stable"),
        (2, 1, "better", "improving"),
        (2, 0, "resolved", "improving"),
    ],
)
def test_grades_decide_the_direction(before, after, event, direction):
    change = compare(edema(before), edema(after))["edema"]
    assert (change.event, change.direction) == (event, direction)


@pytest.mark.parametrize("finding", PROGRESSION_FINDINGS)
def test_change_is_mostly_for_the_worse_and_the_current_film_does_not_give_it_away(paired_visits, finding):
    counts = np.zeros((5, 3))  # current grade by direction
    for visit in paired_visits:
        if change := visit.changes.get(finding):
            counts[0 if change.event == "resolved" else change.lesion.grade, DIRECTIONS.index(change.direction)] += 1
    assert DIRECTIONS[counts.sum(0).argmax()] == "worsening"
    assert counts[1:4].min() > 50
    best_macro_accuracy = (counts / counts.sum(0)).max(1).sum() / 3
    assert best_macro_accuracy < 0.5


def test_findings_change_independently(paired_visits):
    both = Counter(
        (visit.changes["edema"].direction, visit.changes["pleural_effusion"].direction)
        for visit in paired_visits
        if {"edema", "pleural_effusion"} <= visit.changes.keys()
    )
    agreeing = sum(both[direction, direction] for direction in DIRECTIONS)
    assert agreeing / both.total() == pytest.approx(1 / 3, abs=0.05)


def test_a_lesion_keeps_its_place_within_a_pair(paired_visits):
    lesions = [
        (lesion, visit.prior.findings[finding])
        for visit in paired_visits
        for finding, lesion in visit.findings.items()
        if finding in visit.prior.findings
    ]
    assert len(lesions) > 5000
    assert all((now.side, now.zone, now.seed) == (then.side, then.zone, then.seed) for now, then in lesions)
