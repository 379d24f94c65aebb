import json

import pytest
import typer
from typer.testing import CliRunner

from mrid.cli.score import score
from mrid.errors import MridError

REFERENCES = 'study_id,report\n007,"Edema has\r\nimproved."\n7,New left effusion.\nNA,No pneumothorax.\n'


@pytest.fixture
def run(tmp_path):
    def invoke(references, predictions, *options):
        app = typer.Typer()
        app.command()(score)
        files = [tmp_path / "references.csv", tmp_path / "predictions.csv"]
        for file, content in zip(files, (references, predictions), strict=True):
            file.write_bytes(content.encode())
        return CliRunner().invoke(app, [*map(str, files), "--no-meteor", *options], catch_exceptions=False)

    return invoke


def test_rows_are_joined_by_id_as_text_and_the_json_has_the_public_keys(run):
    result = run(
        REFERENCES, "Report;Study ID\nNo pneumothorax.;NA\nNew left effusion.;7\nEdema has improved.;007", "--json"
    )
    scored = json.loads(result.stdout)
    assert [scored[key] for key in ("bleu1", "bleu4", "rouge_l", "change_f1")] == pytest.approx([1] * 4)
    assert scored["ce_rules"] == {"precision": 1, "recall": 1, "f1": 1}
    assert "meteor" not in scored
    assert "over studies" in scored["protocol"]["intervals"]
    assert result.stderr == "Left out meteor: METEOR is turned off.\n"


def test_an_empty_prediction_is_scored_and_counted(run):
    output = run(REFERENCES, "study_id,report\n007,\n7,New left effusion.\nNA,No pneumothorax.\n").stdout
    assert ["Change", "F1", "0.667"] in [line.split()[:3] for line in output.splitlines()]
    assert "Empty predictions: 1" in output
    assert "Finding labeler: rules" in output


def test_with_patient_ids_the_intervals_resample_patients(run):
    table = "study_id,patient_id,report\n1,a,Edema.\n2,a,Effusion.\n"
    scored = json.loads(run(table, "study_id,report\n1,Edema.\n2,Edema.\n", "--json").stdout)
    assert scored["cohort"]["patients"] == 1
    assert scored["metrics"]["ce_rules.f1"] == {"value": 0.5, "low": None, "high": None}


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        ("study_id,report\n7,a\nNA,b\n8,c\n", r"predictions.csv lacks 1 .*: 007\. .*references.csv lacks 1 .*: 8\."),
        (REFERENCES + "7,Again.\n", r"predictions.csv repeats study_id 7\."),
        (REFERENCES + ",Whose?\n", "has no study_id in row 5"),
        ("study_id,report\n", "has no reports"),
        ("study_id,patient_id,report\n007,a,x\n7,,y\nNA,b,z\n", "no patient_id for study 7"),
        ("id,text\n7,a\n", "study_id"),
    ],
)
def test_faults_are_named(run, predictions, message):
    with pytest.raises(MridError, match=message):
        run(REFERENCES, predictions)


def test_tables_that_disagree_on_a_patient_are_refused(run):
    with pytest.raises(MridError, match="different patient_id for study 2"):
        run(*(f"study_id,patient_id,report\n1,a,x\n2,{patient},y\n" for patient in "bc"))


def test_composed_and_decomposed_accents_are_the_same_word(run):
    tables = (f"study_id,report\n1,Kerley {word} lines.\n" for word in ("Bl\u00e9", "Ble\u0301"))
    assert json.loads(run(*tables, "--json").stdout)["rouge_l"] == 1
