import hashlib
import os
import tarfile
from dataclasses import astuple
from pathlib import Path
from random import Random
from xml.etree import ElementTree

import pytest

from benchmarks.openi import MESH_HEADINGS
from mrid.errors import MridError
from mrid.sources.phantom.patient import make_patient
from mrid.sources.phantom.report import write_report
from mrid.text.labeler import RuleLabeler
from mrid.text.labels import OVERALL, Change, ReportLabels
from mrid.text.reading import statements, terms
from mrid.text.vocabulary import CHEST, DIRECTIONS, FINDINGS

CASE_LINES = Path(__file__).with_name("change_cases.txt").read_text("utf-8").splitlines()
CHANGE_CASES = [[part.strip() for part in line.split("=>")] for line in CASE_LINES if "=>" in line]


@pytest.fixture(scope="module")
def labeler():
    return RuleLabeler()


@pytest.mark.parametrize(("text", "expected"), CHANGE_CASES, ids=[text for text, _ in CHANGE_CASES])
def test_changes(labeler, text, expected):
    stated = [" ".join(filter(None, astuple(change))) for change in labeler.label(text).changes]
    assert sorted(stated) == sorted(filter(None, expected.split("; ")))


@pytest.mark.parametrize(
    ("text", "positive", "uncertain", "negative"),
    [
        (
            "No consolidation, effusion or pneumothorax.",
            "no_finding",
            "",
            "consolidation pleural_effusion pneumothorax",
        ),
        ("No pneumothorax, small left effusion.", "pleural_effusion", "", "pneumothorax"),
        ("No edema, but there is atelectasis.", "atelectasis", "", "edema"),
        ("No visible acute failure or pneumonia.", "no_finding", "", "pneumonia"),
        ("Pneumothorax: None\nEffusion: no\nEdema: mild", "edema", "", "pneumothorax pleural_effusion"),
        ("There isn\u2019t any effusion.", "no_finding", "", "pleural_effusion"),
        ("Basal opacity may be atelectasis or pneumonia.", "lung_opacity", "atelectasis pneumonia", ""),
        ("Pneumonia cannot be excluded.", "", "pneumonia", ""),
        ("No change in the effusion.", "pleural_effusion", "", ""),
        ("No increase in the effusion.", "pleural_effusion", "", ""),
        ("The effusion has resolved.", "no_finding", "", "pleural_effusion"),
        ("The effusion has nearly resolved.", "pleural_effusion", "", ""),
        ("The left effusion has resolved. Small right effusion.", "pleural_effusion", "", ""),
        ("The heart is enlarged and the mediastinum is wide.", "cardiomegaly enlarged_cardiomediastinum", "", ""),
        ("The heart is not enlarged.", "no_finding", "", "cardiomegaly"),
        ("Heart size is top normal to mildly enlarged.", "", "cardiomegaly", ""),
        ("Apical nodule, pleural thickening and an old rib fracture.", "lung_lesion pleural_other fracture", "", ""),
        ("A sternal wire is fractured.", "no_finding", "", ""),
        ("Small pericardial effusion.", "", "", ""),
        ("The catheter ends in the SVC.", "support_devices no_finding", "", ""),
        ("The chest tube has been removed.", "no_finding", "", "support_devices"),
        ("If there is concern for fracture, obtain rib views.", "no_finding", "", ""),
        ("If suspicion for fracture, edema or effusion persists, obtain a CT.", "no_finding", "", ""),
        ("Should there be concern for fracture, a rib series would help.", "no_finding", "", ""),
        ("History of pneumonia and effusion.", "no_finding", "", ""),
        ("History of pneumonia, small effusion.", "pleural_effusion", "", ""),
        ("Radiographs may not show fractures.", "no_finding", "", ""),
        ("Rib fractures can be radiographically occult.", "no_finding", "", ""),
        ("No acute disease, such as pneumonia.", "no_finding", "", "pneumonia"),
        ("A skin fold simulates a pneumothorax.", "no_finding", "", "pneumothorax"),
        ("The film fails to show an effusion.", "no_finding", "", "pleural_effusion"),
        ("Fracture of the right hip. Lower limb edema.", "no_finding", "", ""),
        ("Hip fracture and a rib fracture.", "fracture", "", ""),
        ("Pneumothorax: Negative. Effusion: nil. Nil edema.", "no_finding", "", "pneumothorax pleural_effusion edema"),
        ("Pneumothorax (negative). Effusion - nil seen.", "no_finding", "", "pneumothorax pleural_effusion"),
        ("Pneumothorax: no evidence. Consolidation: yes.", "consolidation", "", "pneumothorax"),
        ("Gram negative pneumonia. Cardiomegaly, otherwise negative.", "pneumonia cardiomegaly", "", ""),
        ("Pneumonia, cultures negative.", "pneumonia", "", ""),
        ("The patient has been intubated.", "support_devices no_finding", "", ""),
        ("The patient has been extubated.", "no_finding", "", "support_devices"),
        ("Loculated right hydropneumothorax.", "pleural_effusion pneumothorax", "", ""),
        ("No haemo-pneumothorax.", "no_finding", "", "pleural_effusion pneumothorax"),
        ("Collapse of the T8 vertebral body.", "no_finding", "", ""),
        ("Atelectasis: (-)", "no_finding", "", "atelectasis"),
        ("Edema (+), effusion (-), pneumonia (+/-). Fracture -ve.", "edema", "pneumonia", "pleural_effusion fracture"),
        ("Effusion? None.", "no_finding", "", "pleural_effusion"),
        ("Pneumothorax? Not seen. Effusion? Small, left.", "pleural_effusion", "", "pneumothorax"),
        ("Pneumonia? No effusion.", "", "pneumonia", "pleural_effusion"),
        ("No pneumothorax, a small left effusion, and mild edema.", "pleural_effusion edema", "", "pneumothorax"),
        ("No pneumothorax, small left effusion or atelectasis.", "", "pleural_effusion atelectasis", "pneumothorax"),
        ("No pneumothorax, large effusion, and mild edema.", "pleural_effusion edema", "", "pneumothorax"),
        ("No edema, patchy opacity, or effusion.", "no_finding", "", "edema lung_opacity pleural_effusion"),
        ("No edema, large effusion and pneumothorax.", "no_finding", "", "edema pleural_effusion pneumothorax"),
        ("No evidence of pneumonia, edema, and a pneumothorax.", "no_finding", "", "pneumonia edema pneumothorax"),
        ("No sign of a fracture and an effusion.", "no_finding", "", "fracture pleural_effusion"),
        ("No pneumothorax, and a small effusion.", "pleural_effusion", "", "pneumothorax"),
        ("No pneumothorax, and an effusion.", "pleural_effusion", "", "pneumothorax"),
        ("No edema, no effusion, and a pneumothorax.", "pneumothorax", "", "edema pleural_effusion"),
        ("No edema or pneumonia, and a pacemaker.", "support_devices no_finding", "", "edema pneumonia"),
        ("No edema, effusion, and a 5 mm nodule.", "lung_lesion", "", "edema pleural_effusion"),
        ("Neither the edema nor the effusion has changed.", "edema pleural_effusion", "", ""),
        ("Neither edema nor effusion has developed.", "no_finding", "", "edema pleural_effusion"),
        ("No change in the edema or the effusion.", "edema pleural_effusion", "", ""),
        ("The effusion is no longer increasing. Failure of resolution of edema.", "edema pleural_effusion", "", ""),
        ("The pneumothorax has not recurred. R/o pneumonia.", "no_finding", "", "pneumothorax"),
        ("Edema w/o effusion. Nothing to suggest pneumonia.", "edema", "", "pleural_effusion pneumonia"),
        ("Fluid collections lie in both pleural spaces.", "pleural_effusion", "", ""),
        ("The left pleural cavity holds air and fluid.", "pleural_effusion pneumothorax", "", ""),
        ("The pleural spaces are free of fluid.", "no_finding", "", "pleural_effusion"),
        ("The pleural spaces are clear, with air in the stomach.", "no_finding", "", ""),
        ("Pneumothorax: 0. Effusion: 1. Edema: 0", "pleural_effusion", "", "pneumothorax edema"),
        ("Pneumothorax: 0.5 cm at the apex.", "pneumothorax", "", ""),
        ("Fluid has collected along the right pleura.", "pleural_effusion", "", ""),
        ("There is a collection in the left pleural space.", "pleural_effusion", "", ""),
        ("There is a collection of air in the left pleural space.", "pneumothorax", "", ""),
        ("A collection lies behind the left pleural space.", "no_finding", "", ""),
        ("The apical pleura is thickened.", "pleural_other", "", ""),
    ],
)
def test_findings(labeler, text, positive, uncertain, negative):
    named = {"positive": positive, "uncertain": uncertain, "negative": negative}
    assert labeler.label(text).findings == {name: status for status, names in named.items() for name in names.split()}


@pytest.mark.parametrize("text", ["", " \n", " ."])
def test_an_empty_report_is_not_a_normal_one(labeler, text):
    assert labeler.label(text) == ReportLabels({}, ())


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_the_papers_change_words(labeler, direction):
    # These four mostly describe one film: "the heart is enlarged", "extending to the apex".
    words = set(CHEST.change_terms[direction]) - {"enlarged", "extended", "extending", "extension"}
    expected = (Change("pleural_effusion", None, direction),)
    assert [word for word in words if labeler.label(f"effusion {word}").changes != expected] == []


def test_the_phantoms_changes_are_read_back(labeler):
    patients = [make_patient(1, index) for index in range(150)]
    visits = [(patient, visit) for patient in patients for visit in patient.visits]
    assert sum(len(visit.changes) for _, visit in visits) > 500
    for (_, visit), labels in zip(visits, labeler.label_many(write_report(*pair) for pair in visits), strict=True):
        assert set(labels.changes) == {
            Change(finding, None if finding == "edema" else change.lesion.side, change.direction)
            for finding, change in visit.changes.items()
        }


def test_any_jumble_of_terms_gives_valid_labels(labeler):
    random = Random(0)
    one_of_each = {tuple(meaning): phrase for phrase, meaning in terms._read_phrases(None, CHEST).items()}
    words = sorted(one_of_each.values()) + ["something", ",", "and", "with"] * 4
    for _ in range(5_000):
        labels = labeler.label(" ".join(random.choices(words, k=random.randint(1, 14))))
        assert set(labels.findings) <= set(FINDINGS)
        assert all(change.finding in (*FINDINGS, OVERALL) for change in labels.changes)
        assert all(change.direction in DIRECTIONS for change in labels.changes)


def test_an_endless_sentence_is_read_in_bounded_pieces(labeler, monkeypatch):
    lengths, read_phrases = [], statements.read_phrases
    monkeypatch.setattr(statements, "read_phrases", lambda piece: lengths.append(len(piece)) or read_phrases(piece))
    labels = labeler.label("no large pneumothorax or focal consolidation; " * 2000 + "the edema is worse")
    assert labels.findings == {"edema": "positive", "consolidation": "negative", "pneumothorax": "negative"}
    assert labels.changes == (Change("edema", None, "worsening"),)
    assert max(lengths) <= statements.MAX_TERMS


def test_a_custom_lexicon_replaces_ours_and_is_named(tmp_path):
    (tmp_path / "findings.toml").write_text('[edema]\nfinding = ["wet (lung|lungs)"]')
    custom = RuleLabeler(tmp_path)
    assert custom.label("Wet lungs, worse. Small effusion.").findings == {"edema": "positive"}
    assert custom.name == "rules with a custom lexicon"


def test_a_lexicon_is_compiled_once_and_again_when_it_is_edited(tmp_path, monkeypatch):
    compiled, read_phrases = [], terms._read_phrases
    monkeypatch.setattr(terms, "_read_phrases", lambda *source: compiled.append(source) or read_phrases(*source))
    path = tmp_path / "findings.toml"
    for word in ("damp", "damp", "soak"):  # Neither the size nor the time shows the edit.
        path.write_text(f'[edema]\nfinding = ["{word}"]')
        os.utime(path, (0, 0))
        assert RuleLabeler(tmp_path).label(word).findings == {"edema": "positive"}
    assert len(compiled) == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "holds none of changes.json, cues.toml"),
        ("[edema", "not TOML"),
        ('[oedema]\nfinding = ["x"]', r"unknown section \[oedema\]"),
        ('[edema]\nwords = ["x"]', "unknown key words"),
        ('[edema]\nfinding = "x"', "must be a list"),
    ],
)
def test_a_faulty_lexicon_is_refused(tmp_path, content, message):
    if content:
        (tmp_path / "findings.toml").write_text(content)
    with pytest.raises(MridError, match=message):
        RuleLabeler(tmp_path)


def held_out_openi(archive_path):
    """The text and MeSH headings of the quarter that docs/results.md reports on. Develop on the rest."""
    with tarfile.open(archive_path) as archive:
        for member in archive:
            digests = (hashlib.sha256(f"{seed} {Path(member.name).stem}".encode()).digest() for seed in (0, 1))
            if member.isfile() and all(digest[0] % 2 for digest in digests):
                report = ElementTree.parse(archive.extractfile(member))
                sections = {section.get("Label"): section.text or "" for section in report.iter("AbstractText")}
                headings = {(term.text or "").split("/")[0].strip().lower() for term in report.iter("major")}
                if "no indexing" not in headings:
                    yield f"{sections['FINDINGS']} {sections['IMPRESSION']}", headings


def test_findings_agree_with_openis_mesh_terms(labeler, real_data):
    true, found = set(), set()
    for number, (text, headings) in enumerate(held_out_openi(real_data / "openi/NLMCXR_reports.tgz")):
        findings = labeler.label(text).findings
        true |= {(number, name) for heading, name in MESH_HEADINGS.items() if heading in headings}
        if headings & {"hydropneumothorax", "hemopneumothorax"}:  # MeSH defines each as both air and fluid.
            true |= {(number, "pleural_effusion"), (number, "pneumothorax")}
        found |= {(number, name) for name in MESH_HEADINGS.values() if findings.get(name, "negative") != "negative"}
    agreed = len(true & found)
    f1 = 2 * agreed / (len(true) + len(found))
    print(f"{number + 1} reports: precision {agreed / len(found):.3f}, recall {agreed / len(true):.3f}, F1 {f1:.3f}")
    assert f1 >= 0.90


@pytest.mark.parametrize(
    ("report", "sides"),
    [
        ("Small left pleural effusion. Possible right pneumonia.", {"pleural_effusion": "left", "pneumonia": "right"}),
        ("Left pleural effusion. There is a right pleural effusion.", {"pleural_effusion": "bilateral"}),
        ("Bilateral effusions have increased on the left.", {"pleural_effusion": "bilateral"}),
        ("Left pleural effusion. No right pleural effusion.", {"pleural_effusion": "left"}),
        ("The right pneumothorax has resolved. Pulmonary edema.", {}),
        ("The left effusion has resolved and the right is larger.", {"pleural_effusion": "right"}),
        ("Opacities are better on the right and worse on the left.", {"lung_opacity": "bilateral"}),
        ("Loculated right hydropneumothorax.", {"pleural_effusion": "right", "pneumothorax": "right"}),
        ("There is a left effusion. It has resolved.", {}),
        ("The effusion is on the right rather than the left.", {"pleural_effusion": "right"}),
        ("The effusion is not on the left but on the right.", {"pleural_effusion": "right"}),
    ],
)
def test_a_finding_that_is_there_has_the_side_that_the_report_gives_it(labeler, report, sides):
    assert labeler.label(report).sides == sides
