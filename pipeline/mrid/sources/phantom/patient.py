"""A phantom patient and the whole truth about them, as a pure function of (seed, index)."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from random import Random
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from mrid.sources.phantom.anatomy import Anatomy
from mrid.sources.phantom.course import (
    Findings,
    Progression,
    compare,
    first_findings,
    next_findings,
    next_timed_findings,
)
from mrid.sources.phantom.drawing import Technique, draw_frontal, draw_lateral, draw_masks

Choice = TypeVar("Choice")

VISIT_COUNT_WEIGHTS = {1: 9, 2: 11, 3: 14, 4: 18, 5: 18, 6: 16, 7: 14}
MAX_VISITS = max(VISIT_COUNT_WEIGHTS)
SPLIT_CYCLE = ("train", "validate", "test", *["train"] * 7)
# The first patients have every visit, a finding and no flawed study, so even a tiny phantom has pairs in each split.
COMPLETE_PATIENTS = 4
FRONTAL_VIEWS = ("AP", "PA")
LATERAL_VIEWS = ("LATERAL", "LL")
STUDY_KIND_WEIGHTS = {
    "plain": 87,
    "with_lateral": 3,
    "two_frontals": 2,
    "lateral_only": 3,
    "blank_view": 2,
    "no_section": 3,
}
ID_RANGE = 9_999_991  # a prime, so multiplying by anything smaller shuffles the range with no collision


@dataclass(frozen=True)
class Radiograph:
    image_id: str
    view: str
    technique: Technique


@dataclass(frozen=True)
class Visit:
    study_id: str
    time: datetime
    findings: Findings
    films: tuple[Radiograph, ...]
    has_sections: bool
    prior: "Visit | None"  # the latest earlier visit with a frontal film

    @property
    def frontal(self) -> Radiograph | None:
        return next((film for film in self.films if film.view in FRONTAL_VIEWS), None)

    @property
    def changes(self) -> dict[str, Progression]:
        return compare(self.prior.findings, self.findings) if self.prior else {}


@dataclass(frozen=True)
class Patient:
    index: int
    patient_id: str
    split: str  # in MIMIC's spelling
    anatomy: Anatomy
    visits: tuple[Visit, ...]  # in time order

    def draw(self, visit: Visit, film: Radiograph) -> Image.Image:
        """The film as it is before JPEG compression."""
        if film.view in LATERAL_VIEWS:
            return draw_lateral(self.anatomy, film.technique)
        return draw_frontal(self.anatomy, visit.findings, film.technique)

    def masks(self, visit: Visit, film: Radiograph) -> dict[str, NDArray[np.bool_]]:
        """For each finding that the film shows, the pixels it covers. Lateral films show none."""
        if film.view in LATERAL_VIEWS:
            return {}
        return draw_masks(self.anatomy, visit.findings, film.technique)


def make_patient(seed: int, index: int, timed: bool = False) -> Patient:
    random = Random(f"patient {seed} {index}")
    anatomy = Anatomy.sample(random)
    complete = index < COMPLETE_PATIENTS
    count = MAX_VISITS if complete else _weighted(VISIT_COUNT_WEIGHTS, random)
    findings = first_findings(random)
    while complete and not findings:
        findings = first_findings(random)
    time = datetime(2100, 1, 1) + timedelta(days=random.uniform(0, 36_500))
    visits, prior = [], None
    for slot in random.sample(range(MAX_VISITS), count):
        kind = "plain" if complete else _weighted(STUDY_KIND_WEIGHTS, random)
        study_id = "5" + _scramble(seed, index * MAX_VISITS + slot)
        visit = Visit(study_id, time, findings, _films(kind, random), kind != "no_section", prior)
        visits.append(visit)
        if visit.frontal:
            prior = visit
        # A study that no pair uses leaves the course where it was, so a lesion never changes side within a pair.
        findings = next_findings(prior.findings if prior else findings, random)
        time += timedelta(hours=2, days=random.lognormvariate(1, 1.6))
        if timed and prior:
            days = (time - prior.time) / timedelta(days=1)
            findings = next_timed_findings(prior.findings, prior.changes, days, random)
    return Patient(index, "1" + _scramble(seed, index), SPLIT_CYCLE[index % len(SPLIT_CYCLE)], anatomy, tuple(visits))


def _films(kind: str, random: Random) -> tuple[Radiograph, ...]:
    frontal, lateral = random.choice(FRONTAL_VIEWS), random.choice(LATERAL_VIEWS)
    views = {
        "with_lateral": ["PA", lateral],
        "two_frontals": [frontal, frontal],
        "lateral_only": [lateral],
        "blank_view": [""],
    }.get(kind, [frontal])
    image_ids = sorted("-".join(f"{random.getrandbits(32):08x}" for _ in range(5)) for _ in views)
    return tuple(
        Radiograph(image_id, view, Technique.sample(random)) for image_id, view in zip(image_ids, views, strict=True)
    )


def _scramble(seed: int, number: int) -> str:
    return f"{(number + 1 + 7_919 * seed) * 6_180_339 % ID_RANGE:07}"


def _weighted(weights: dict[Choice, int], random: Random) -> Choice:
    return random.choices(list(weights), list(weights.values()))[0]
