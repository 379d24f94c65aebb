"""A visit's report, in the many ways a radiologist might put it, and laid out as MIMIC-CXR's are."""

import textwrap
from random import Random

from mrid.sources.phantom.course import Lesion, Progression
from mrid.sources.phantom.patient import Patient, Visit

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

LINE_WIDTH = 79
BANNER_INDENT = " " * 33
FINDINGS_WORDS = (21, 30)  # normal sentences are added until the findings are about this long
LAYOUT_WEIGHTS = {"both": 66, "findings": 12, "impression": 22}
ADDENDUM_SHARE = 0.02

INDICATIONS = ("shortness of breath", "cough and fever", "chest pain", "hypoxia", "recent surgery", "sepsis")
QUESTIONS = ("", "  // eval for interval change", "  // ? acute process", "  // please evaluate")
COMPARISONS = ("___.", "Chest radiograph from ___.", "Prior study dated ___.")
NEGATIVES = ("No {}.", "There is no {}.", "No {} is seen.", "No evidence of {}.")
NEGATED_NAMES = {
    "pleural_effusion": "pleural effusion",
    "pneumothorax": "pneumothorax",
    "consolidation": "focal consolidation",
    "edema": "pulmonary edema",
}
NORMAL_HEART = ("Heart size is normal.", "The cardiac silhouette is within normal limits.", "Normal heart size.")
LARGE_HEART = ("Mild cardiomegaly.", "There is mild cardiomegaly.", "Cardiomegaly is present.")
CLEAR_LUNGS = ("The lungs are clear.", "Both lungs are clear.", "Lungs are well aerated and clear.")
NORMAL_MEDIASTINUM = ("Mediastinal contours are normal.", "The trachea is midline.", "The mediastinum is unremarkable.")
NORMAL_BONES = ("No acute osseous abnormality.", "The bones are intact.", "Bony structures are unremarkable.")
NORMAL_IMPRESSIONS = ("No acute cardiopulmonary process.", "No acute intrathoracic abnormality.", "Clear lungs.")
ADDENDA = ("Results were discussed with Dr. ___ by telephone at 2:10 p.m.", "The clinical history has been corrected.")


def write_report(patient: Patient, visit: Visit) -> str:
    random = Random(f"report {patient.anatomy.seed} {visit.study_id}")
    paragraphs = [
        f"INDICATION:  ___-year-old with {random.choice(INDICATIONS)}{random.choice(QUESTIONS)}",
        f"COMPARISON:  {random.choice(COMPARISONS) if visit.prior else 'None.'}",
    ]
    body = "  ".join(_findings(patient, visit, random))
    [layout] = random.choices(list(LAYOUT_WEIGHTS), list(LAYOUT_WEIGHTS.values()))
    if not visit.has_sections:
        paragraphs.append(body)
    elif layout == "both":
        paragraphs += _section("FINDINGS", body, random) + _section("IMPRESSION", _impression(visit, random), random)
    else:
        paragraphs += _section(layout.upper(), body, random)
    text = _page("FINAL REPORT", paragraphs)
    if random.random() < ADDENDUM_SHARE:
        return _page("FINAL ADDENDUM", [f"ADDENDUM:  {random.choice(ADDENDA)}", "_" * (LINE_WIDTH - 1)]) + text
    return text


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


def _abnormal(visit: Visit, random: Random, brief: bool = False) -> list[str]:
    if visit.prior:
        sentences = [describe_change(change, random, brief) for change in visit.changes.values()]
    else:
        sentences = [describe(lesion, random, brief) for lesion in visit.findings.values()]
    random.shuffle(sentences)
    return sentences


def _findings(patient: Patient, visit: Visit, random: Random) -> list[str]:
    sentences = _abnormal(visit, random)
    absent = [name for finding, name in NEGATED_NAMES.items() if finding not in visit.findings | visit.changes]
    random.shuffle(absent)
    normal = [
        random.choice(LARGE_HEART if patient.anatomy.has_cardiomegaly else NORMAL_HEART),
        random.choice(NORMAL_MEDIASTINUM),
        random.choice(NORMAL_BONES),
    ]
    if absent:
        normal.insert(random.randrange(2), random.choice(NEGATIVES).format(" or ".join(absent[: random.randint(1, 2)])))
    if not visit.findings:
        normal.insert(0, random.choice(CLEAR_LUNGS))
    length = random.randint(*FINDINGS_WORDS)
    for sentence in normal:
        if len(" ".join(sentences).split()) < length:
            # Radiologists mostly lead with what is wrong.
            sentences.insert(random.randint(0, len(sentences)) if random.random() < 0.3 else len(sentences), sentence)
    return sentences


def _impression(visit: Visit, random: Random) -> str:
    points = _abnormal(visit, random, brief=True)[: random.randint(1, 2)]
    if len(points) > 1 and random.random() < 0.3:
        points = [f"{number}.  {point}" for number, point in enumerate(points, start=1)]
    return "  ".join(points) or random.choice(NORMAL_IMPRESSIONS)


def _section(name: str, text: str, random: Random) -> list[str]:
    return [f"{name}:  {text}"] if random.random() < 0.4 else [f"{name}: ", text]


def _page(banner: str, paragraphs: list[str]) -> str:
    wrapper = textwrap.TextWrapper(LINE_WIDTH, initial_indent=" ", subsequent_indent=" ", break_on_hyphens=False)
    # The wrapper would drop the space that follows a header on a line of its own.
    blocks = [f" {text}" if text.endswith(" ") else wrapper.fill(text) for text in paragraphs]
    return f"{BANNER_INDENT}{banner}\n" + "\n \n".join(blocks) + "\n"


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
