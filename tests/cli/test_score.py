import io
import json
import subprocess
import sys
from importlib.metadata import version

import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from mrid.cli.scoring import score
from mrid.errors import MridError
from tests.evaluation.rules import shared_rules  # noqa: F401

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
    assert "Empty reports are scored as they are: 1." in output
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
        (REFERENCES + "7,Again.\n", r"predictions.csv repeats study_id 7 with a different report\."),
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


def test_sections_are_read_as_the_pipeline_reads_them_unless_whole_cells_are_asked_for(run):
    tables = (
        'study_id,report\n1,"INDICATION: Pneumonia and worsening edema.\nFINDINGS: Clear lungs."\n',
        "study_id,report\n1,Clear lungs.\n",
    )
    scored = json.loads(run(*tables, "--json").stdout)
    assert (scored["ce_rules"]["f1"], scored["rouge_l"]) == (1, 1)
    whole = json.loads(run(*tables, "--json", "--whole-cells").stdout)
    assert (whole["ce_rules"]["f1"], whole["protocol"]["sections"]) == (0, "whole cells")


def test_a_manifest_with_a_row_for_each_image_is_scored(run):
    manifest = (
        "patient_id,study_id,view,report\na,1,LL,\na,1,PA,Mild edema.\nb,2,PA,Clear lungs.\nb,2,LL,Clear lungs.\n"
    )
    scored = json.loads(run(manifest, "study_id,report\n1,Mild edema.\n2,Clear lungs.\n", "--json").stdout)
    assert (scored["cohort"]["count"], scored["rouge_l"]) == (2, 1)


def test_the_pipelines_predictions_are_scored_one_task_at_a_time(run):
    table = "task,study_id,reference,prediction\nlrrg,2,Edema.,Edema.\nrrg,1,Edema.,Clear.\nrrg,2,Edema.,Clear.\n"
    paired, single = (json.loads(run(table, table, "--json", *task).stdout) for task in ((), ("--task", "rrg")))
    assert [(one["cohort"]["count"], one["ce_rules"]["f1"]) for one in (paired, single)] == [(1, 1), (2, 0)]


@pytest.mark.parametrize("reference", ["Gran neumotórax derecho.", "Clear lungs."])
def test_another_language_gets_no_scores_that_depend_on_english_words(run, reference):
    tables = [f"study_id,report\n1,{report}\n" for report in (reference, "Sin hallazgos.")]
    scored = json.loads(run(*tables, "--json").stdout)
    assert set(scored["metrics"]) == {"bleu1", "bleu2", "bleu3", "bleu4", "rouge_l", "repetition"}
    assert all("not in English" in scored["left_out"][key] for key in ("ce_rules", "change_f1", "tem"))
    assert "Left out ce_rules: most of the" in run(*tables).stdout


def test_an_overlong_report_is_refused_by_its_row(run):
    with pytest.raises(MridError, match=r"references.csv, row 2: .* the limit is 20,000"):
        run("study_id,report\n1," + "edema " * 8000, "study_id,report\n1,Edema.\n")


@pytest.mark.parametrize(
    ("reference", "prediction"),
    [
        ("Radiological worsening.", "Radiological improvement."),
        ("No significant interval change.", "Interval worsening."),
    ],
)
def test_a_change_of_the_whole_film_is_scored(run, reference, prediction):
    true, wrong = (f"study_id,report\n1,{report}\n" for report in (reference, prediction))
    assert [json.loads(run(true, table, "--json").stdout)["change_f1"] for table in (true, wrong)] == [1, 0]


TRUTH = "study_id,report\n1,The edema has improved.\n2,New left effusion.\n"


def beside(header, true="The edema has improved.", written="The lungs are clear."):
    return f"study_id,{header}\n1,{true},{written}\n2,New left effusion.,{written}\n"


@pytest.mark.parametrize(
    ("references", "predictions"),
    [
        (TRUTH, beside("report,prediction")),
        (TRUTH, beside("Report,Prediction", true="Another text.")),
        (TRUTH, beside("ground_truth,report")),
        (beside("report,prediction"), beside("report,prediction")),
        (beside("reference,report"), beside("reference,report")),
        (beside("report,reference", written="RX 1234"), beside("gt,prediction")),
        (TRUTH, "study_id,prediction,report\n1,0.5,The lungs are clear.\n2,1,The lungs are clear.\n"),
    ],
)
def test_with_the_truth_beside_it_the_prediction_is_scored(run, references, predictions):
    alone = run(TRUTH, "study_id,report\n1,The lungs are clear.\n2,The lungs are clear.\n", "--json").stdout
    assert run(references, predictions, "--json").stdout == alone and json.loads(alone)["change_f1"] == 0


@pytest.mark.parametrize(
    ("references", "predictions", "other"),
    [
        (TRUTH, beside("report,generated"), "`generated` of .*predictions.csv"),
        (TRUTH, beside("report,GPT-4", true="the edema has improved ."), "`gpt_4` of"),
        (TRUTH, beside("report,output", written="The edema has improved."), "`output` of"),
        (TRUTH, beside("report,prediction", written="normal"), "`prediction` of"),
        (TRUTH, beside("report,prediction", written=""), "`prediction` of"),
        (beside("report,prediction"), TRUTH, "`prediction` of .*references.csv"),
    ],
)
def test_the_truth_is_not_scored_in_place_of_another_column(run, references, predictions, other):
    with pytest.raises(MridError, match=f"`report` of .*predictions.csv repeats the references, while {other}"):
        run(references, predictions)


@pytest.mark.parametrize("patients", [("P1", "p1"), ("P1", "P-1"), ("1001", "1001.0")])
def test_one_patient_in_two_spellings_is_refused_as_in_a_manifest(run, patients):
    with pytest.raises(MridError, match="patient_id of study 1, 2 differs only in case"):
        run(TRUTH, "study_id,patient_id,report\n1,{},Edema.\n2,{},Edema.\n".format(*patients))


def test_it_runs_in_the_address_space_that_a_cluster_may_allow(tmp_path):
    if sys.platform != "linux" or not version("torch").endswith("+cpu"):
        pytest.skip("spaCy imports PyTorch, whose CUDA libraries alone are larger than this limit.")
    pd.read_csv(io.StringIO(TRUTH)).to_parquet(table := tmp_path / "reports.parquet")
    command = [sys.executable, "-c", "from mrid.cli.app import main; main()", "score", table, table, "--no-meteor"]
    printed = subprocess.check_output(["sh", "-c", 'ulimit -v 1500000 && exec "$@" --json', "sh", *command])
    assert json.loads(printed)["rouge_l"] == 1
