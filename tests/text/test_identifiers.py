import json

import pandas as pd
import pytest

from mrid.text.identifiers import without_identifiers
from mrid.text.tokenizer import ReportTokenizer
from mrid.training.samples import forward_samples, reversed_samples, split_texts
from tests.tiny import no_timeline

COHORT = ["Mild edema. Swan-Ganz catheter in place. The patient has a small effusion, with Kerley B lines."] * 5


def as_taught(text):
    return without_identifiers([text, *COHORT], list("abcdef"))[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A 3.5 cm nodule. Record 1154433.", "A 3.5 cm nodule. Record ___."),
        ("Record 42. MRN: 11-54-433, accession CR24A0017.", "Record ___. MRN: ___, accession ___."),
        ("ID: ZX-88-QT-41. Called DR OKAFOR on 4471 L side.", "ID: ___. Called DR ___ on ___ L side."),
        ("Call (555) 010-4477 or +44 20 7946 0958.", "Call ___ or ___."),
        ("Since 3/14/19, 2019-03-14 and 14.03.2019.", "Since ___, ___ and ___."),
        ("Since March 14, 2019, and 2 Feb.", "Since ___, and ___."),
        ("Sent to a.quill@example.org today.", "Sent to ___ today."),
        ("Discussed with Dr. Ann Quillfeather at 14:30.", "Discussed with Dr. ___ ___ at 14:30."),
        ("DISCUSSED WITH DR. QUILL. MILD EDEMA.", "DISCUSSED WITH DR. ___. MILD EDEMA."),
        ("Patient Ann O'Quill is rotated.", "Patient ___ ___ is rotated."),
        ("Discussed with White. Petrov was notified.", "Discussed with ___. ___ was notified."),
        ("Thornbury placed the tube, as Haddad wished. Mbeki", "___ placed the tube, as ___ wished. ___"),
        ("Ishikawa has the films.", "___ has the films."),
        ("CALLED TO KOWALSKI BY PHONE.", "CALLED TO ___ BY PHONE."),
        ("discussed with fairbanks by phone.", "discussed with ___ by phone."),
        ("病历号1154433。结节3.5厘米。", "病历号___。结节3.5厘米。"),
    ],
)
def test_an_identifier_is_blanked(text, expected):
    assert as_taught(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "A 3.5 cm nodule, 12 x 14 mm, formerly 10.5x11.25x8 mm, and 120-150 mm.",
        "1500 mL were drained. It is 100% and 110 degrees, with a ratio of 15.5/30.2 or 0.55.",
        "T11-T12, T10 T11 T12, L3-4-5, ribs 4-5-6, 10-12 and the 10th-12th. COVID-19 in a 93-year-old.",
        "1. Edema. 2.No effusion in the lower 1/3. It may 2 be seen on MR. Recommend CT.",
        "Swan-Ganz catheter. Mild Cardiomegaly. Right PICC in the SVC. Discussed with Dr. ___ on ___.",
        "Pneumothorax will be followed. Opacity obscured the heart. Discussed with the team.",
        "Geringer Pleuraerguss, geringer als zuvor. Keine Stauungszeichen, keine Infiltrate.",
    ],
)
def test_sizes_levels_and_terms_stay(text):
    assert as_taught(text) == text


def test_a_name_that_every_report_shares_is_blanked_and_an_eponym_is_not():
    texts = ["A Hickman catheter. Read by Lindqvist.", "Clear lungs (Yamamoto). Lindqvist sees no edema."] * 10
    assert set(without_identifiers(texts, list(map(str, range(20))))) == {
        "A Hickman catheter. Read by ___.",
        "Clear lungs (___). ___ sees no edema.",
    }


def test_another_languages_nouns_stay_and_its_full_names_go():
    texts = ["Kein Erguss und keine Stauung.", "Normales Herz."] * 5
    taught = without_identifiers([*texts, "Kein Erguss, laut Jana Ottweiler."], list("abcdefghijk"))
    assert taught == [*texts, "Kein Erguss, laut ___ ___."]


def test_no_sample_holds_an_identifier_and_the_references_are_whole():
    names = [str(number) for number in range(4)]
    ids = dict.fromkeys(("patient_id", "study_id", "image_id", "prior_image_id"), names)
    pairs = pd.DataFrame(ids | {"split": ["train", "train", "val", "test"]})
    reports = pd.DataFrame({"study_id": names, "text": [f"A 3.5 cm mass. Record 115443{name}." for name in names]})
    samples = [sample for split in ("train", "val") for sample in forward_samples(pairs, reports, split, True)]
    samples += reversed_samples(pairs, reports.assign(accepted=True), no_timeline())
    assert [sample.text for sample in samples] == ["A 3.5 cm mass. Record ___."] * 5
    assert [split_texts(pairs, reports, split)["text"].item() for split in ("val", "test")] == list(reports["text"][2:])


def test_a_character_needs_several_patients(tmp_path):
    texts = ["Edema ≥ 5 mm.", "Edema 龘 § ж ≥.", "Edema 龘 § ж.", *["Edema ≥."] * 4]
    ReportTokenizer.from_texts(texts, 100, patients="abbcdef").save(tmp_path / "saved.json")
    vocabulary = "".join(json.loads((tmp_path / "saved.json").read_text())["model"]["vocab"])
    assert [character in vocabulary for character in "≥龘§ж"] == [True, False, False, False]
