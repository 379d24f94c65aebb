"""How each finding comes, changes and goes. Findings are independent of each other."""

from dataclasses import dataclass, replace
from random import Random

from mrid.text.vocabulary import PROGRESSION_FINDINGS

GRADES = (1, 2, 3, 4)
ZONES = ("upper", "middle", "lower")
SIDES = {
    "consolidation": ("left", "right"),
    "edema": ("bilateral",),
    "pleural_effusion": ("left", "right", "bilateral"),
    "pneumonia": ("left", "right", "left", "right", "bilateral"),
    "pneumothorax": ("left", "right"),
}
PRESENT_AT_FIRST = 0.29
ONSET = 0.11
ONSET_GRADE_WEIGHTS = (4, 4, 2, 0.5)
# Weights of the next grade, 0 (gone) to 4. Resolution is kept rare, because a clear film gives that direction away.
NEXT_GRADE_WEIGHTS = {
    1: (24, 36, 24, 16, 0),
    2: (8, 27, 33, 22, 10),
    3: (0, 18, 24, 32, 26),
    4: (0, 0, 27, 35, 38),
}
# Of the timed course.
DAYS_FOR_EVEN_ODDS = 1.2
TIMED_ONSET = 0.17
RISES_AFTER = {"worsening": 0.85, "stable": 0.5, "improving": 0.1}
DIRECTION_OF_EVENT = {
    "new": "worsening",
    "worse": "worsening",
    "same": "stable",
    "better": "improving",
    "resolved": "improving",
}


@dataclass(frozen=True)
class Lesion:
    """One finding at one visit. Only `grade` changes until it resolves."""

    finding: str
    side: str
    grade: int
    zone: str  # where a consolidation or a pneumonia lies
    extent: float  # scales this lesion at every grade, so that one size is not one grade
    seed: int


Findings = dict[str, Lesion]


@dataclass(frozen=True)
class Progression:
    lesion: Lesion  # as it is now, or as it last was if it has resolved
    event: str

    @property
    def direction(self) -> str:
        return DIRECTION_OF_EVENT[self.event]


def sample_lesion(finding: str, grade: int, random: Random) -> Lesion:
    side, zone = random.choice(SIDES[finding]), random.choice(ZONES)
    return Lesion(finding, side, grade, zone, extent=random.uniform(0.88, 1.12), seed=random.getrandbits(32))


def first_findings(random: Random) -> Findings:
    return {
        finding: sample_lesion(finding, random.choice(GRADES), random)
        for finding in PROGRESSION_FINDINGS
        if random.random() < PRESENT_AT_FIRST
    }


def next_findings(before: Findings, random: Random) -> Findings:
    after = {}
    for finding in PROGRESSION_FINDINGS:
        if finding in before:
            [grade] = random.choices((0, *GRADES), NEXT_GRADE_WEIGHTS[before[finding].grade])
            if grade:
                after[finding] = replace(before[finding], grade=grade)
        elif random.random() < ONSET:
            after[finding] = sample_lesion(finding, random.choices(GRADES, ONSET_GRADE_WEIGHTS)[0], random)
    return after


def next_timed_findings(before: Findings, last: dict[str, Progression], days: float, random: Random) -> Findings:
    """Little happens in a short interval, and a finding that moves mostly goes on as it `last` went."""
    moves = 1 - 0.5 ** (days / DAYS_FOR_EVEN_ODDS)
    after = {}
    for finding in PROGRESSION_FINDINGS:
        if finding not in before:
            if random.random() < TIMED_ONSET * moves:
                after[finding] = sample_lesion(finding, random.choices(GRADES, ONSET_GRADE_WEIGHTS)[0], random)
            continue
        grade = before[finding].grade
        if random.random() < moves:
            chance_of_rising = RISES_AFTER[last[finding].direction if finding in last else "stable"]
            rises = grade < max(GRADES) and random.random() < chance_of_rising
            grade = min(grade + random.choice((1, 1, 2)) * (1 if rises else -1), max(GRADES))
        if grade > 0:
            after[finding] = replace(before[finding], grade=grade)
    return after


def compare(before: Findings, after: Findings) -> dict[str, Progression]:
    """What happened to each finding that is in either film."""
    changes = {}
    for finding, lesion in sorted((before | after).items()):
        if finding not in before:
            event = "new"
        elif finding not in after:
            event = "resolved"
        elif lesion.grade == before[finding].grade:
            event = "same"
        else:
            event = "worse" if lesion.grade > before[finding].grade else "better"
        changes[finding] = Progression(lesion, event)
    return changes
