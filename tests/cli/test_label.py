import json

import pytest
import typer
from typer.testing import CliRunner

from mrid.cli.scoring import label
from mrid.errors import MridError
from mrid.text.sections import MAX_REPORT_CHARACTERS


@pytest.fixture
def run(tmp_path):
    app = typer.Typer()
    app.command()(label)

    def run(content, *options, encoding="utf-8"):
        (tmp_path / "reports.csv").write_bytes(content.encode(encoding))
        result = CliRunner().invoke(app, [str(tmp_path / "reports.csv"), *options], catch_exceptions=False)
        return [json.loads(line) for line in result.stdout.splitlines()], result.stderr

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
