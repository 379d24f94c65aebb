"""The model that comes with the package: against radiologists, and on films that it should and should not answer.

`python -m benchmarks.starter FOLDER [FOLDER ...]` trains it on NIH ChestX-ray14's folders, and puts it in the package.
"""

import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageOps
from sklearn.metrics import roc_auc_score

import mrid
from benchmarks.projects import REAL_DATA, finished_project
from mrid.bundle.bundle import CARD, Bundle
from mrid.console import say
from mrid.files import HeldFile
from mrid.images.decode import read_image
from mrid.locations import STARTER, locate_model
from mrid.sources.nih import FINDINGS, TABLE
from mrid.sources.phantom.patient import make_patient
from mrid.sources.phantom.writer import JPEG_QUALITY
from mrid.text.labels import NOTHING_SEEN
from mrid.text.vocabulary import DIRECTIONS
from mrid.workspace import Workspace

# Changes to the `nih` preset. With more films it can take larger ones, and needs less variation in pose.
RECIPE: dict[str, dict[str, object]] = {
    "data": {"val_share": 0.1, "test_share": 0},
    "images": {"size": 128, "crop": 112, "rotation": 8.0},
    "findings": {"epochs": 13, "max_steps": "null", "smoothing": 0.25, "zoom": 0.12, "flatten": "true"},
}
FOLDER = locate_model(STARTER, Path())
RADIOLOGISTS = REAL_DATA / "nih-radiologists"
COMMON = ("Effusion", "Atelectasis", "Pneumothorax", "Consolidation", "Cardiomegaly")
OTHER_READERS = (4343882583, 4343880271)  # The reference is the majority of the other three.
HOSPITALS = {"hannover": "hannover-covid-cxr/images", "covid": "covid-cxr-notes/images", "openi": "openi/images"}
CHANGES: dict[str, Callable[[Image.Image], Image.Image]] = {
    "turned_90": lambda film: film.rotate(90, expand=True),
    "turned_180": lambda film: film.rotate(180),
    "turned_270": lambda film: film.rotate(270, expand=True),
    "inverted": ImageOps.invert,
    "white_border": lambda film: ImageOps.expand(film, round(0.08 * film.width), 255),
    "16_pixels": lambda film: film.resize((16, 16)),
}
ABOUT = """
## What this model is
**This is `starter`: a small model for trying mrid on real films. It is no medical device, and must not inform any
patient's care.** It sees a film at {size} by {size} pixels, and misses much that a radiologist would not.

It was trained only on films and labels of ChestX-ray14, provided by the NIH Clinical Center
(https://nihcc.app.box.com/v/ChestXray-NIHCC). See Wang, Peng, Lu, Lu, Bagheri and Summers, "ChestX-ray8", CVPR 2017.
Its image encoder started as microsoft/resnet-18.

## Against radiologists
These are {films} films of {patients} other NIH patients. The reference is the majority of three radiologists, and two
more read the same films. Their labels are from Nabulsi, Sellergren, Jamshy et al., Scientific Reports, 2021. They
helped to choose the recipe, so other films may score lower. No weight or threshold was fitted to them.

Each pair of figures is a sensitivity and a specificity. The model's are those of its reports, in which a possible
finding counts as stated.

{table}

Between two films of a patient, one of the five findings came or went {came_or_went} times. The model saw the finding in
either film {came_or_went_with_a_direction} times, and gave the right direction for {direction_accuracy:.0%} of those.
"""


def run() -> dict[str, float]:
    if not RADIOLOGISTS.is_dir():
        say(f"Skipped the starter model: it needs the radiologists' labels in {RADIOLOGISTS}.")
        return {}
    figures = against_radiologists(FOLDER) | refusals(Bundle.load(FOLDER))
    figures["megabytes"] = sum(file.stat().st_size for file in FOLDER.rglob("*") if file.is_file()) / 1e6
    with warnings.catch_warnings(action="ignore"):
        written = (
            mrid.load(FOLDER).predict_manifest(REAL_DATA / "hannover-covid-cxr/manifest.csv").query("refused == ''")
        )
    figures["hannover_pneumothorax_share"] = written["report"].str.contains("(?i)possible[^.]*pneumothorax").mean()
    measured = {f"starter_{name}": value for name, value in figures.items()}
    if Workspace.final_model.is_dir():
        demo = Bundle.load(Workspace.final_model)
        measured |= {f"demo_refused_{name}": _refused(demo, map(Image.open, _films_of(name))) for name in HOSPITALS}
        measured["demo_refused_unseen_phantoms"] = _refused(demo, map(_as_the_phantom_saves, _unseen_phantoms()))
        measured["demo_refused_unseen_phantoms_as_png"] = _refused(demo, _unseen_phantoms())
    return measured


def against_radiologists(model: Path) -> dict[str, float]:
    with warnings.catch_warnings(action="ignore"):
        table = mrid.load(model, allow_unfamiliar=True).predict_manifest(RADIOLOGISTS / "manifest.csv")
    table, truth = table.set_index("study_id"), _labels(pd.read_csv(RADIOLOGISTS / "test_labels.csv"))
    truth, read = truth.loc[table.index], pd.read_csv(RADIOLOGISTS / "test_individual_readers.csv")
    stated = [one["findings"] for one in mrid.label(table["report"].tolist())]
    said = pd.DataFrame(
        {name: [one.get(FINDINGS[name]) in ("positive", "uncertain") for one in stated] for name in COMMON}, table.index
    )
    said["Abnormal"] = ~table["report"].str.contains(NOTHING_SEEN, regex=False)
    answers = {"model": said} | {
        f"reader_{place}": _labels(read[read["Reader ID"] == reader]).loc[table.index]
        for place, reader in enumerate(OTHER_READERS, start=1)
    }
    chances = {name: table[f"{FINDINGS[name]}_present"] for name in COMMON} | {"Abnormal": -table["no_finding_present"]}
    figures = {"films": len(table), "patients": table["patient_id"].nunique()}
    for name, chance in chances.items():
        figures[f"{name.lower()}_auroc"] = roc_auc_score(truth[name], chance)
        for who, answer in answers.items():
            figures[f"{name.lower()}_{who}_sensitivity"] = answer[name][truth[name]].mean()
            figures[f"{name.lower()}_{who}_specificity"] = 1 - answer[name][~truth[name]].mean()
    figures["mean_auroc"] = np.mean([figures[f"{name.lower()}_auroc"] for name in COMMON])
    return figures | _directions(table, truth)


def _labels(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.set_index(rows["Image ID"].str.removesuffix(".png"))[[*COMMON, "Abnormal"]].isin(["YES", 1])


def _directions(table: pd.DataFrame, truth: pd.DataFrame) -> dict[str, float]:
    """The table gives a direction only for a finding that the model sees in either film."""
    pairs, right, by_severity = table.dropna(subset="prior_study_id"), [], []
    for name in COMMON:
        finding, now, before = FINDINGS[name], pairs.index, pairs["prior_study_id"]
        came = truth.loc[now, name].to_numpy()
        changed = came != truth.loc[before, name].to_numpy()
        ways = pairs[[f"{finding}_{way}" for way in DIRECTIONS]].to_numpy(float)
        right += list((ways.argmax(axis=1) == np.where(came, 2, 0))[changed & ~np.isnan(ways[:, 0])])
        severity = table[f"{finding}_severity"]
        by_severity += list(((severity[now].to_numpy() > severity[before].to_numpy()) == came)[changed])
    return {
        "came_or_went": len(by_severity),
        "came_or_went_with_a_direction": len(right),
        "direction_accuracy": float(np.mean(right)),
        "direction_accuracy_by_severity": float(np.mean(by_severity)),
    }


def refusals(bundle: Bundle) -> dict[str, float]:
    files = {name: _films_of(name) for name in HOSPITALS}
    files["laterals"] = sorted((REAL_DATA / "openi-laterals").glob("*.jpg"))
    shares = {name: _refused(bundle, map(Image.open, some)) for name, some in files.items()}
    mixed = [Image.open(file).convert("L") for name in HOSPITALS for file in files[name][:: len(files[name]) // 100]]
    shares |= {name: _refused(bundle, map(change, mixed)) for name, change in CHANGES.items()}
    shares |= {"noise": _refused(bundle, _noise()), "forms": _refused(bundle, _forms())}
    return {f"refused_{name}": share for name, share in shares.items()}


def _films_of(hospital: str) -> list[Path]:
    return sorted((REAL_DATA / HOSPITALS[hospital]).iterdir())


def _refused(bundle: Bundle, pictures: Iterator[Image.Image]) -> float:
    assert bundle.familiarity
    verdicts = []
    for picture in pictures:
        picture.save(saved := BytesIO(), "PNG", compress_level=0)
        verdicts.append(
            bundle.familiarity.difference(read_image(HeldFile("film", saved.getvalue()), bundle.images.size))
        )
    return float(np.mean(list(map(bool, verdicts))))


def _noise() -> Iterator[Image.Image]:
    random = np.random.default_rng(0)
    return (Image.fromarray(random.integers(256, size=(side, side), dtype=np.uint8)) for side in (64, 256, 1024) * 20)


def _forms() -> Iterator[Image.Image]:
    random = np.random.default_rng(0)
    for _ in range(60):
        page = Image.new("L", (500, 640), int(random.integers(200, 256)))
        for top in range(30, 600, random.integers(18, 45)):
            ImageDraw.Draw(page).text(
                (30, top), "".join(random.choice(list("abcdefgh  "), random.integers(70))), fill=0
            )
            if random.random() < 0.3:
                ImageDraw.Draw(page).rectangle((25, top - 3, 470, top + 15), outline=0)
        yield page


def _unseen_phantoms() -> Iterator[Image.Image]:
    for patient in (make_patient(seed=99, index=index) for index in range(250)):
        yield from (patient.draw(visit, visit.frontal) for visit in patient.visits if visit.frontal)


def _as_the_phantom_saves(film: Image.Image) -> Image.Image:
    film.save(saved := BytesIO(), "JPEG", quality=JPEG_QUALITY)
    return Image.open(saved)


def train(folders: list[Path]) -> None:
    with tempfile.TemporaryDirectory() as joined:
        (images := Path(joined, "images")).mkdir()
        for film in (film for folder in folders for film in folder.glob("**/images/*")):
            (images / film.name).symlink_to(film.resolve())
        pd.concat(pd.read_csv(folder / TABLE) for folder in folders).to_csv(Path(joined, TABLE), index=False)
        changes = (f"--set={part}.{key}={value}" for part, keys in RECIPE.items() for key, value in keys.items())
        with finished_project("--preset=nih", f"--data={joined}", *changes) as (project, _):
            install(project / Workspace.final_model)


def install(model: Path) -> None:
    """Its card gains the credits, and its scores beside the radiologists'."""
    shutil.rmtree(FOLDER, ignore_errors=True)
    shutil.copytree(model, FOLDER, copy_function=shutil.copyfile)
    figures = against_radiologists(FOLDER)

    def row(name: str) -> str:
        shares = (
            ", ".join(f"{figures[f'{name.lower()}_{who}_{kind}']:.2f}" for kind in ("sensitivity", "specificity"))
            for who in ("model", "reader_1", "reader_2")
        )
        return f"| {name} | {figures[f'{name.lower()}_auroc']:.2f} | {' | '.join(shares)} |"

    head = ["| Finding | The model's AUROC | The model | Fourth reader | Fifth reader |", "| --- " * 5 + "|"]
    about = ABOUT.format(
        size=Bundle.load(FOLDER).images.crop,
        table="\n".join([*head, *map(row, (*COMMON, "Abnormal"))]),
        **figures,
    )
    before, mark, after = (FOLDER / CARD).read_text(encoding="utf-8").partition("\n## ")
    (FOLDER / CARD).write_text(before.replace("THIS_FOLDER", STARTER) + about + mark + after, encoding="utf-8")


if __name__ == "__main__":
    train(list(map(Path, sys.argv[1:])))
