"""Sentences about one finding, in the many ways a radiologist might put them."""

from random import Random

from mrid.sources.phantom.course import Lesion, Progression

COLLECTIONS = ("pleural_effusion", "pneumothorax")  # these have a size; the others have a severity
SIZES = ("small", "small to moderate", "moderate", "large")
SEVERITIES = ("mild", "mild to moderate", "moderate", "severe")
EXTENTS = ("focal", "segmental", "lobar", "extensive")
GRADE_WORDS = {"consolidation": EXTENTS, "edema": SEVERITIES, "pneumonia": SEVERITIES} | dict.fromkeys(
    COLLECTIONS, SIZES
)
NAMES = {
    "consolidation": ("consolidation",),
    "edema": ("pulmonary edema", "pulmonary edema", "edema"),
    "pleural_effusion": ("pleural effusion", "pleural effusion", "effusion"),
    "pneumonia": ("pneumonia",),
    "pneumothorax": ("pneumothorax",),
}
ZONE_NAMES = {"upper": "upper lobe", "middle": "mid lung", "lower": "lower lobe"}

# For each event, the words that fit after "is", after "has", and before the finding.
WORDS = {
    "new": {"state": ("new",), "done": ("developed",), "kind": ("new", "new", "newly developed")},
    "worse": {
        "state": ("worse", "increased", "worsening", "increasing"),
        "done": ("increased", "worsened"),
        "kind": ("worsening", "increasing", "increased", "progressive"),
    },
    "same": {
        "state": ("unchanged", "unchanged", "stable"),
        "done": ("remained stable", "remained unchanged", "remained constant"),
        "kind": ("stable", "unchanged"),
    },
    "better": {
        "state": ("improved", "decreased", "improving", "better", "reduced"),
        "done": ("decreased", "improved", "diminished"),
        "kind": ("improving", "decreased", "improved", "decreasing", "resolving"),
    },
    "resolved": {"state": ("resolved",), "done": ("resolved", "resolved", "cleared"), "kind": ("resolved",)},
}
SIZE_STATES = {"worse": ("larger", "larger", "bigger", "enlarging"), "better": ("smaller",) * 3}

BARE_FORM = "{bare} is {state} {where}"
BARE_SHARE = 0.36
ANY_EVENT = ("{kind} {sided}", "the {sided} {has} {done}")
ONGOING = (*ANY_EVENT, "the {sided} {is} {state}", "{sided} {has} {done} {since}")
FORMS = {
    "new": (
        "{kind} {sided}",
        "{kind} {grade} {sided}",
        "there {is} {a} new {grade} {sided}",
        "{a} {grade} {sided} {has} {done} {since}",
    ),
    "worse": (*ONGOING, "the {sided} {has} {done} and {is} now {grade}", "interval worsening of the {sided}"),
    "same": (*ONGOING, "no change in the {sided}", "{grade} {sided} {is} {state}", "{kind} {grade} {sided}"),
    "better": (*ONGOING, "{kind} {sided}, now {grade}", "interval improvement in the {sided}"),
    "resolved": (*ANY_EVENT, "interval resolution of the {sided}", "the previously seen {sided} {has} {done}"),
}
STATIC_FORMS = (
    "{grade} {sided}",
    "there {is} {a} {grade} {sided}",
    "{a} {grade} {sided} {is} present",
    "{a} {grade} {sided} {is} seen",
    "there is {one} {grade} {bare} {where}",
)
SINCE = ("since ___", "since the prior study", "in the interval", "from prior")


def describe(lesion: Lesion, random: Random, brief: bool = False) -> str:
    """A sentence for a film with nothing to compare it to."""
    return _fill(STATIC_FORMS[0] if brief else random.choice(STATIC_FORMS), _lesion_slots(lesion, random))


def describe_change(change: Progression, random: Random, brief: bool = False) -> str:
    if random.random() < BARE_SHARE:
        form = BARE_FORM
    else:
        form = FORMS[change.event][0] if brief else random.choice(FORMS[change.event])
    return _fill(form, _lesion_slots(change.lesion, random) | _event_slots(change, random))


def describe_swapped(first: Progression, second: Progression, random: Random) -> tuple[str, str]:
    """Two sentences about one lesion that differ at most in their change word."""
    form, slots = random.choice(ONGOING), _lesion_slots(first.lesion, random)
    return _fill(form, slots | _event_slots(first, random)), _fill(form, slots | _event_slots(second, random))


def _fill(form: str, slots: dict[str, str]) -> str:
    return " ".join(form.format_map(slots).split()).capitalize() + "."


def _event_slots(change: Progression, random: Random) -> dict[str, str]:
    words = dict(WORDS[change.event])
    if change.lesion.finding in COLLECTIONS:
        words["state"] += SIZE_STATES.get(change.event, ())
    return {slot: random.choice(options) for slot, options in words.items()}


def _lesion_slots(lesion: Lesion, random: Random) -> dict[str, str]:
    name = random.choice(NAMES[lesion.finding])
    countable = lesion.finding in COLLECTIONS
    plural = countable and lesion.side == "bilateral"
    if lesion.finding == "edema":
        sided, where = name, ""
    elif lesion.side == "bilateral":
        sided, where = f"bilateral {name}{'s' if plural else ''}", "bilaterally"
    elif not countable and random.random() < 0.5:
        place = f"{lesion.side} {ZONE_NAMES[lesion.zone]}"
        sided, where = f"{place} {name}", f"in the {place}"
    else:
        sided, where = f"{lesion.side}{'' if countable else ' lung'} {name}", f"on the {lesion.side}"
    return {
        "bare": lesion.finding.replace("_", " "),
        "sided": sided,
        "where": where,
        "grade": GRADE_WORDS[lesion.finding][lesion.grade - 1],
        "is": "are" if plural else "is",
        "has": "have" if plural else "has",
        "a": "a" if countable and not plural else "",
        "one": "a" if countable else "",
        "since": random.choice(SINCE),
    }
