import json

import pytest
import typer
from typer.testing import CliRunner

from mrid.cli.scoring import label
from mrid.errors import MridError
from mrid.text.sections import MAX_REPORT_CHARACTERS


@pytest.fixture
def command():
    app = typer.Typer()
    app.command()(label)

    def command(*arguments):
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        return [json.loads(line) for line in result.stdout.splitlines()], result.stderr

    return command


@pytest.fixture
def run(command, tmp_path):
    def run(content, *options, encoding="utf-8"):
        (tmp_path / "reports.csv").write_bytes(content.encode(encoding))
        return command(str(tmp_path / "reports.csv"), *options)

    return run


def test_one_line_per_row_of_a_spreadsheets_export(run):
    rows = [
        "Study ID;Report",
        '007;"INDICATION: ? pneumonia\r\nFINDINGS: No edema\r\nIMPRESSION: The left effusion\r\nis larger."',
        "8;",
    ]
    lines, messages = run("\r\n".join(rows), encoding="utf-8-sig")
    assert lines == [
        {
            "study_id": "007",
            "findings": {"edema": "negative", "pleural_effusion": "positive"},
            "changes": [{"finding": "pleural_effusion", "side": "left", "direction": "worsening"}],
            "sides": {"pleural_effusion": "left"},
        },
        {"study_id": "8", "findings": {}, "changes": [], "sides": {}},
    ]
    assert "1 of 2 reports are empty" in messages


def test_a_custom_lexicon(run, tmp_path):
    (tmp_path / "findings.toml").write_text('[edema]\nfinding = ["wet lungs"]')
    [line], _ = run("study_id,report\n1,Wet lungs have improved.", "--lexicon", str(tmp_path))
    assert line["changes"] == [{"finding": "edema", "side": None, "direction": "improving"}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("study_id,note\n1,Edema.", "report"),
        ("study_id,report\n", "has no reports"),
        ("study_id,report\n1,Sin hallazgos.", "not in English"),
        ("study_id,report\n1,Edema.\n,Edema.", "no study_id in row 3"),
        ("study_id,report\n1," + "x" * (MAX_REPORT_CHARACTERS + 1), "row 2: .* the limit is"),
    ],
    ids=["no column", "no rows", "spanish", "no id", "too long"],
)
def test_bad_input_is_named(run, content, message):
    with pytest.raises(MridError, match=message):
        run(content)


INCREASED = [{"finding": "pleural_effusion", "side": None, "direction": "worsening"}]


@pytest.mark.parametrize(
    "text",
    [
        "The effusion has increased.",
        "the effusion has increased",
        "s/p CABG. The effusion has increased. " + "No pneumothorax. " * 300,
        "INDICATION: edema has improved\nFINDINGS: Effusion has increased\nSigned A. Reader",
    ],
    ids=["sentence", "no full stop", "too long for a path", "sections"],
)
def test_a_report_is_labelled_as_it_is_typed(command, text):
    [line], _ = command(text)
    assert line["changes"] == INCREASED


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("top", ["", "Study ID:\t12\nReport:\n", "Chest, frontal\nPortable, upright\n"])
def test_a_text_file_is_one_report(command, tmp_path, encoding, top):
    (tmp_path / "s1.txt").write_text(f'{top}FINDINGS:\n"Small, but the effusion has increased.\n', encoding=encoding)
    [line], messages = command(str(tmp_path / "s1.txt"))
    assert (line["study_id"], line["changes"]) == ("s1", INCREASED) and "read as one report" in messages


@pytest.mark.parametrize(
    "content",
    [
        "Exported today\n\nStudy ID\tReport\n1\tThe effusion has increased.\n2\tClear.",
        "study_id, report\n1, The effusion has increased.\n2, Clear.",
        '{"study_id": 1, "report": "The effusion has increased."}\n{"study_id": 2, "report": "Clear."}',
    ],
)
def test_a_text_file_that_is_a_table_is_read_as_one(command, tmp_path, content):
    (tmp_path / "reports.txt").write_text(content)
    lines, _ = command(str(tmp_path / "reports.txt"))
    assert [(line["study_id"], line["changes"]) for line in lines] == [("1", INCREASED), ("2", [])]


def test_a_text_table_with_other_columns_is_not_taken_for_a_report(command, tmp_path):
    (tmp_path / "reports.txt").write_text("accession\tnote\n1\tEdema.\n2\tEffusion.")
    with pytest.raises(MridError, match="no column named `study_id`"):
        command(str(tmp_path / "reports.txt"))


@pytest.mark.parametrize("name", ["reprots.csv", "data/s1.txt"])
def test_a_mistyped_file_is_named(command, name):
    with pytest.raises(MridError, match=f"{name} does not exist"):
        command(name)


@pytest.mark.parametrize(
    "words",
    [
        ["effusion"],
        ["new effusion reports.csv"],
        ["exports/new effusion reports"],
        ["my chest reports"],
        ["The", "effusion", "has", "increased."],
        ["Sin derrame, y los pulmones sin effusion."],
    ],
)
def test_what_may_be_a_path_is_never_labelled_and_what_may_be_a_report_is_never_quoted(command, words):
    with pytest.raises(MridError, match=r"No file has that name|quotation marks|not in English") as error:
        command(*words)
    assert "effusion" not in str(error.value) and "chest" not in str(error.value)
