"""A generated download with MIMIC's counts and layout, for benchmarks. Every image is the same tiny JPEG."""

import csv
import gzip
import os
import textwrap
import zipfile
from datetime import date, timedelta
from pathlib import Path
from random import Random

from PIL import Image

from mrid.sources.phantom import writer

PATIENTS, STUDIES, IMAGES = 65_379, 227_835, 377_110
LINKS_PER_FILE = 1_000  # File systems limit the names that one file may have.
COLUMNS = ["dicom_id", "subject_id", "study_id", "ViewPosition", "StudyDate", "StudyTime", "split"]

# A {name} is replaced by one of its choices. Normal findings repeat, as in real reports; the rest seldom do.
GRAMMAR = {
    "sentence": "{normal}|{normal}|{normal}|{normal}|{static}|{static}|{static}|{change}|{change}|{device}",
    "normal": "there is no {absent}|no {absent} is {seen}|no {absent} or {absent}|the {organ} is {fine}|"
    "there is no {absent}, {absent}, or {absent}|the lungs are clear|no acute cardiopulmonary process",
    "static": "there is {size} {side} {finding}{aside}|{size} {finding} is {seen} {place}{aside}|"
    "{texture} opacity {place} {hedge} {cause}{aside}|the {organ} is {degree} enlarged{aside}",
    "change": "{since}the {size} {side} {finding} has {moved}{aside}|{since}{finding} {place} is {compared}{aside}|"
    "{since}there is new {texture} opacity {place}, which {hedge} {cause}|the {organ} is {same}|"
    "{since}the {side} {finding} has {moved}, and {finding} {place} is {compared}|"
    "there has been interval {noun} {size} {side} {finding}{aside}|{size} {side} {finding} is {same}",
    "device": "the {side} {line} ends {digit}.{digit} cm {landmark}|{since}the {side} {line} has been removed",
    "absent": "pneumothorax|pleural effusion|focal consolidation|pulmonary edema|free air|displaced fracture",
    "finding": "pleural effusion|pneumothorax|consolidation|pulmonary edema|atelectasis|pneumonia|opacity|scarring",
    "organ": "heart|cardiac silhouette|mediastinum|cardiomediastinal silhouette|hilar contour|thoracic aorta",
    "fine": "normal|unremarkable|within normal limits|top normal in size",
    "seen": "seen|present|identified|noted|demonstrated|evident",
    "size": "small|moderate|large|mild|minimal|severe|trace|small to moderate",
    "side": "left|right|left-sided|right-sided",
    "place": "at the {half} base|in the {half} {level} lobe|in the {half} {level} zone|near the {half} hilum",
    "half": "left|right",
    "level": "upper|lower",
    "texture": "patchy|linear|hazy|streaky|dense|ill-defined|nodular|confluent",
    "hedge": "may reflect|likely represents|is concerning for|could be due to|is compatible with|suggests",
    "cause": "atelectasis|pneumonia|aspiration|edema|scarring|atelectasis or pneumonia|hemorrhage",
    "degree": "mildly|moderately|markedly|slightly",
    "since": "|||since ___, |compared with the prior study, |over the last {digit} hours, |in the interval, ",
    "moved": "increased|decreased|improved|worsened|resolved|slightly increased|decreased in size|not changed",
    "compared": "larger|smaller|worse|improving|increasing|slightly better|unchanged|stable",
    "same": "unchanged|stable|unchanged since ___|stable in appearance",
    "noun": "improvement in|worsening of|resolution of|development of|increase in|decrease in",
    "aside": "|||, with adjacent {cause}|, best {seen} on the lateral view|, although {cause} is not excluded|"
    " in the setting of low lung volumes|, and {texture} markings are {seen} {place}",
    "line": "PICC|central venous catheter|chest tube|pigtail catheter|subclavian line|port catheter",
    "landmark": "below the carina|above the cavoatrial junction|from the apex|beyond the first rib",
    "digit": "2|3|4|5|6|7|8|9",
}


class Grammar:
    def __init__(self, random: Random) -> None:
        self._random = random
        self._choices = {name: choices.split("|") for name, choices in GRAMMAR.items()}

    def __getitem__(self, name: str) -> str:
        return self._random.choice(self._choices[name]).format_map(self)

    def report(self) -> str:
        sections = {"INDICATION": "___-year-old with cough  // eval for infection", "COMPARISON": "___."}
        for name, share, most in (("FINDINGS", 0.68, 9), ("IMPRESSION", 0.83, 4)):
            if self._random.random() < share:
                sentences = (self["sentence"] for _ in range(self._random.randint(most // 2, most)))
                sections[name] = "  ".join(f"{sentence[0].upper()}{sentence[1:]}." for sentence in sentences)
        paragraphs = ("\n ".join(textwrap.wrap(f"{name}:  {body}", 78)) for name, body in sections.items())
        return f"{'FINAL REPORT':>45}\n " + "\n \n ".join(paragraphs) + "\n"


def write_mimic_tree(folder: Path, share: float = 1.0, seed: int = 0) -> None:
    """Write `share` of MIMIC's patients, studies and images to `folder`, which can then be `data.path`."""
    random = Random(seed)
    rows = _listing(round(share * PATIENTS), round(share * STUDIES), round(share * IMAGES), random)
    studies = [f"p{patient[:2]}/p{patient}/s{study}" for _, patient, study, *_ in rows]
    for number, (row, study) in enumerate(zip(rows, studies, strict=True)):
        image = folder / writer.IMAGES / study / f"{row[0]}.jpg"
        image.parent.mkdir(parents=True, exist_ok=True)
        if number % LINKS_PER_FILE == 0:
            original = image
            Image.radial_gradient("L").resize((64, 64)).save(original)
        else:
            os.link(original, image)
    for name in (writer.METADATA, writer.SPLIT):
        with gzip.open(folder / name, "wt", compresslevel=1, newline="") as file:
            csv.writer(file).writerows([COLUMNS, *rows])
    grammar = Grammar(random)
    (folder / writer.REPORTS).parent.mkdir(parents=True)
    with zipfile.ZipFile(folder / writer.REPORTS, "w", zipfile.ZIP_DEFLATED) as archive:
        for study in dict.fromkeys(studies):
            archive.writestr(f"files/{study}.txt", grammar.report())


def _listing(patients: int, studies: int, images: int, random: Random) -> list[list[str]]:
    """One row per image. Most patients come once or twice, and a few come dozens of times."""
    patient_ids = random.sample(range(10_000_000, 20_000_000), patients)
    weights = [random.lognormvariate(0, 1.3) for _ in patient_ids]
    visitors = patient_ids + random.choices(patient_ids, weights, k=studies - patients)
    splits = dict(zip(patient_ids, random.choices(["train", "validate", "test"], [988, 8, 4], k=patients), strict=True))
    views = [random.choices(["AP", "PA", ""], [56, 40, 4]) for _ in visitors]
    for study in random.choices(views, k=images - studies):
        study += random.choices(["LATERAL", "LL", "AP", ""], [56, 24, 16, 4])
    rows = []
    study_ids = random.sample(range(50_000_000, 60_000_000), studies)
    for patient, study_id, study_views in sorted(zip(visitors, study_ids, views, strict=True)):
        day = date(2150, 1, 1) + timedelta(random.randrange(1_500))
        clock = random.randrange(24) * 10_000 + random.randrange(60) * 100 + random.randrange(60_000) / 1_000
        for view in study_views:
            image_id = random.randbytes(20).hex("-", 4)
            rows.append([image_id, str(patient), str(study_id), view, f"{day:%Y%m%d}", str(clock), splits[patient]])
    return rows
