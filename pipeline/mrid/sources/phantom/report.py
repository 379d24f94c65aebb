"""A visit's report, laid out as MIMIC-CXR's are."""

import textwrap
from random import Random

from mrid.sources.phantom.patient import Patient, Visit
from mrid.sources.phantom.phrasing import describe, describe_change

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
