"""The pipeline, `mrid label`, `mrid score` and their Python forms read a report alike, however it is laid out."""

import html
import json
import textwrap
import time
from dataclasses import asdict
from random import Random

import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

import mrid
from mrid.cli.scoring import label, score
from mrid.sources.manifest import read_manifest
from mrid.sources.reports import parse_reports
from mrid.sources.source import Reports
from mrid.text.labeler import RuleLabeler
from mrid.text.sections import MAX_REPORT_CHARACTERS, free_sections
from tests.settings import all_params
from tests.text.report_cases import CASES, CONTACTS

REPORTS, TEXTS = ([case[column] or "" for case in CASES] for column in (0, 1))


@pytest.fixture(scope="module")
def labeler():
    return RuleLabeler()


def write_manifest(path, reports):
    ids = [f"{row:03}" for row in range(len(reports))]
    table = pd.DataFrame({"patient_id": ids, "study_id": ids, "image": [f"{one}.png" for one in ids]})
    table.assign(report=reports, split="train").to_csv(path, index=False)
    return path


def printed(command, *arguments):
    app = typer.Typer()
    app.command()(command)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.mark.parametrize(("report", "text"), CASES)
def test_a_report_comes_to_its_plain_text_and_that_text_to_itself(report, text):
    assert free_sections(report).text == text
    assert free_sections(text or "").text == text


def test_the_pipeline_learns_that_text(tmp_path):
    source = read_manifest(write_manifest(tmp_path / "manifest.csv", REPORTS), all_params().data)
    texts = parse_reports(source.reports).set_index("study_id")["text"]
    assert texts.reindex(source.images["study_id"]).fillna("").tolist() == TEXTS


def test_sections_that_a_dataset_keeps_apart_lose_signatures_and_telephone_numbers_too():
    reports, texts = zip(*CONTACTS, ("Comparison: none. Clear.", "Comparison: none. Clear."), strict=True)
    table = pd.DataFrame({"study_id": "s", "findings": reports, "impression": reports})
    assert parse_reports(Reports(table))["text"].tolist() == [f"{text} {text}" for text in texts]


def test_the_command_and_the_function_label_that_text(tmp_path, labeler):
    expected = json.loads(json.dumps([asdict(labels) for labels in labeler.label_many(TEXTS)]))
    lines = printed(label, write_manifest(tmp_path / "reports.csv", REPORTS)).splitlines()
    for rows in (map(json.loads, lines), mrid.label(REPORTS)):
        assert [{key: row[key] for key in expected[0]} for row in rows] == expected


def test_the_command_and_the_function_score_that_text(tmp_path):
    files = write_manifest(tmp_path / "a.csv", REPORTS), write_manifest(tmp_path / "b.csv", TEXTS)
    by_command = json.loads(printed(score, *files, "--json", "--no-meteor"))
    for scored in (by_command, mrid.score(TEXTS, REPORTS, meteor=False)):
        assert (scored["rouge_l"], scored["ce_rules"]["f1"], scored["change_f1"]) == (1, 1, 1)
        assert scored["cohort"]["empty_references"] == len(TEXTS) - scored["cohort"]["count"] == TEXTS.count("")


@pytest.mark.parametrize(
    ("report", "positive", "negative", "worsening"),
    [
        ("- No pneumothorax\n- Left pleural effusion has increased", "pleural_effusion", "pneumothorax", True),
        ("Findings: No pneumothorax\nImpression: Worsening pulmonary edema", "edema", "pneumothorax", True),
        (
            "Pneumothorax: No\nPleural effusion: Yes\nConsolidation: No",
            "pleural_effusion",
            "pneumothorax consolidation",
            False,
        ),
        ("No pneumothorax\nSmall left pleural effusion", "pleural_effusion", "pneumothorax", False),
        ("No pneumothorax or\npleural effusion", "no_finding", "pneumothorax pleural_effusion", False),
        ("Pneumothorax: Negative.", "no_finding", "pneumothorax", False),
        ("Effusion: nil.", "no_finding", "pleural_effusion", False),
        ("Nil pneumothorax.", "no_finding", "pneumothorax", False),
        (
            "Comparison: None.\n\nThere is a large left effusion.\n\nImpression: As above.",
            "pleural_effusion",
            "",
            False,
        ),
        ("History: Cough.\nLungs: Right consolidation.\nImpression: Pneumonia.", "consolidation pneumonia", "", False),
        ("Clinical details: Cough, pneumonia.\nReport: Clear lungs.", "no_finding", "", False),
        ("Findings: Clear lungs.\nAddendum: There is a small right pneumothorax.", "pneumothorax", "", False),
        ("No&nbsp;pneumothorax.", "no_finding", "pneumothorax", False),
    ],
)
def test_the_labels_are_those_that_the_writer_meant(labeler, report, positive, negative, worsening):
    labels = labeler.label(free_sections(report).text)
    assert labels.findings == dict.fromkeys(positive.split(), "positive") | dict.fromkeys(negative.split(), "negative")
    assert [change.direction for change in labels.changes] == ["worsening"] * worsening


STATEMENTS = [
    "No pneumothorax",
    "There is no focal consolidation, pleural effusion or pneumothorax",
    "No evidence of pulmonary edema",
    "Small left pleural effusion",
    "The right pleural effusion has increased since the prior study",
    "Mild pulmonary edema has improved",
    "Heart size is normal",
    "Moderate cardiomegaly is unchanged",
    "Patchy opacity at the left base may represent atelectasis or pneumonia",
    "New nodule <5 mm in the right upper lobe",
    "The endotracheal tube ends 3.5 cm above the carina",
    "No displaced rib fracture is seen",
    "Consolidation: No",
    "Atelectasis: Yes",
]
HEADERS = {
    "history": ["History", "Clinical details", "Indication", "Reason for exam", "Clinical information"],
    "findings": ["Findings", "Report", "Finding", "Observations", "Imaging findings"],
    "impression": ["Impression", "Conclusion", "Opinion", "Impression(s)", "Summary"],
}
SIGNED = [
    "",
    "Dictated by: Dr Mass",
    "Electronically signed by Dr Mass on 3/4/2021 at 10:15",
    "Radiologist: A. Mass",
    "Reported and verified by Alex Mass\nConsultant Radiologist",
    "Alex Mass, MD",
]


def laid_out(random, bodies):
    """A report of these statements, in a random dress. The doctor's name is a finding, so a leak changes a label."""
    markup = random.choice(["plain", "plain", "html", "markdown"])
    style = random.choice(["prose", "lines", "- ", "\u2022 ", "* ", "{}. ", "{}) "])
    width, stop = random.choice([1000, random.randint(30, 90)]), random.choice([".", ""])
    case, dress = random.choice([str, str.upper, str.lower]), random.choice(["{}: ", "{}:\n", "{}\n", "{} - "])
    blocks = []
    for section, statements in bodies.items():
        mark = "" if style == "lines" else style
        lines = [f"{mark.format(number)}{statement}{stop}" for number, statement in enumerate(statements, start=1)]
        lines = [". ".join(statements) + "."] if style == "prose" else lines
        body = "\n".join(textwrap.fill(line, width, break_on_hyphens=False) for line in lines)
        header = dress.format(case(random.choice(HEADERS[section])))
        name, gap = header.rstrip(), header[len(header.rstrip()) :]
        if markup == "html":
            body = html.escape(body).replace(" ", "&nbsp;", 1)
            blocks.append(
                f"<p class='x'><b>{name}</b>{gap}{body}</p>".replace("\n", random.choice(["<br>", "<br/>\n"]))
            )
        else:
            blocks.append(f"**{name}**{gap}{body}" if markup == "markdown" else header + body)
    report = random.choice(["\n", "\n\n"]).join([*blocks, random.choice(SIGNED)])
    return report.replace("\n", random.choice(["\n", "\r\n", "_x000D_\n"]))


@pytest.mark.parametrize("seed", range(4))
def test_labels_do_not_change_with_layout_markup_headers_or_signature(labeler, seed):
    random = Random(seed)
    for _ in range(500):
        findings, impression = (random.sample(STATEMENTS, random.randint(1, most)) for most in (4, 2))
        bodies = {"history": ["Cough and worsening pneumonia"], "findings": findings, "impression": impression}
        report = laid_out(random, bodies)
        assert labeler.label(free_sections(report).text) == labeler.label(". ".join(findings + impression)), report


@pytest.mark.parametrize(
    "unit",
    [
        *"<&*_ -:|.\n",
        "<a ",
        "<b>",
        "<!--",
        "a\n",
        "of\n",
        "a: ",
        "A ",
        "none ",
        "1",
        "signed and ",
        "History: a. ",
        "- a:\n",
        "a~1",
        "\\X00",
        "? no",
    ],
)
def test_time_is_linear_in_the_length(unit):
    def seconds(length):
        report = "x " * (unit == "\n") + unit * (length // len(unit) - 4) + "z"
        started = time.process_time()
        free_sections(report)
        return time.process_time() - started

    short = min(seconds(MAX_REPORT_CHARACTERS // 8) for _ in range(3))
    assert any(seconds(MAX_REPORT_CHARACTERS) < 24 * short + 0.01 for _ in range(3))


def test_rich_text_is_refused_by_its_study_or_row():
    report = r"{\rtf1\ansi No pneumothorax\par Small effusion}"
    with pytest.raises(mrid.MridError, match="Study s2: A report is in Rich Text Format"):
        parse_reports(Reports(pd.DataFrame({"study_id": ["s1", "s2"], "report": ["Clear.", report]})))
    with pytest.raises(mrid.MridError, match="row 3: A report is in Rich Text Format"):
        mrid.label(["Clear.", report])
