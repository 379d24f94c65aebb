"""A cohort with a planted name and record number, under every command."""

import os
import re
import subprocess

import pandas as pd
import pytest

from tests.projects import run, stages_run
from tests.use import write_film

pytestmark = pytest.mark.xdist_group("patient_data")

NAME, NUMBER = "Quillfeather", "4471902"
PLANTED = re.compile(f"{NAME}|{NUMBER}".encode(), re.IGNORECASE)
REPORTS = ("Small left effusion.", "The left effusion has increased.", "The left effusion has decreased. No edema.")
SMALL = "evaluate.meteor=false data.max_unreadable=0.1 data.val_share=0.3 data.test_share=0"


def write_cohort(folder):
    """The first patient's films lie in a folder of their name, and one of them is damaged."""
    rows = []
    for patient in range(20):
        (films := folder / (f"{NAME}_{NUMBER}" if patient == 0 else "films")).mkdir(exist_ok=True)
        for visit, report in enumerate((*REPORTS, "The lungs are clear.")):
            tags = {"PatientName": NAME, "PatientID": f"{NUMBER}{patient}", "StudyDate": f"2020010{visit + 1}"}
            film = write_film(films / f"{NAME}_{NUMBER}_{patient}_{visit}.dcm", **tags)
            text = f"Findings: {report} {f'Mrs {NAME} is rotated.' * (patient < 2)} Record {NUMBER}.\nSigned: Dr {NAME}"
            rows.append((f"p{patient}", f"s{patient}-{visit}", visit, film.relative_to(folder), text))
    (folder / rows[3][3]).write_bytes(b"damaged")
    table = pd.DataFrame(rows, columns=["patient_id", "study_id", "day_offset", "image", "report"])
    table.drop(index=3).to_csv(folder / "readable.csv", index=False)
    table.to_csv(folder / "manifest.csv", index=False)
    (folder / "manifest.csv").chmod(0o600)
    return rows[1][3], rows[0][3]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """The project, with the data inside it, and all that its commands printed."""
    project, before = tmp_path_factory.mktemp("planted"), os.umask(0o022)
    current, prior = write_cohort(project)
    references = (project / "readable.csv").rename(project.with_name("references.csv"))
    commands = [
        "mrid init . --preset smoke --data manifest.csv",
        f"mrid use smoke --set {SMALL.replace(' ', ' --set ')}",
        "mrid upgrade",
        "mrid check",
        "dvc repro",
        "mrid predict manifest.csv --output predictions.csv",
        f"mrid predict {current} --prior {prior} --json",
        f"mrid explain {current} --prior {prior} --output {NAME}.svg",
        "mrid label manifest.csv",
        f"mrid score {references} predictions.csv --split val --no-meteor",
        "mrid compare . .",
        "git add --all",
        "git commit --message results",
    ]
    try:
        return project, [run(project, command) for command in commands]
    finally:
        os.umask(before)


def test_the_name_and_the_number_are_not_in_git_a_log_the_public_report_or_a_bundle(finished):
    project, logs = finished
    assert PLANTED.search(pd.read_parquet(project / "data/reports.parquet")["text"].str.cat().encode())
    committed = subprocess.check_output(["git", "cat-file", "--batch-all-objects", "--batch"], cwd=project)
    shared = [file for place in ("models", "reports/public") for file in (project / place).rglob("*") if file.is_file()]
    places = {"git": committed, **{log: log.encode() for log in logs}, **{file: file.read_bytes() for file in shared}}
    assert b"bleu4" in committed and project / "models/final/tokenizer.json" in shared
    assert [place for place, content in places.items() if PLANTED.search(content)] == []
    assert not re.search(rb"DICM|<svg[^>]*xlink[\s\S]*base64|PAR1|predictions\.csv", committed)


def test_no_copy_is_more_open_than_the_raw_data(finished):
    project, _ = finished
    copies = ["data", "models", "reports", ".mrid", ".dvc", "predictions.csv", "reports/private/index.html"]
    copies += ["data/reports.parquet", "data/source/reports/reports.parquet"]
    assert [name for name in copies if (project / name).stat().st_mode & 0o077] == []


def test_locks_that_a_kill_left_empty_are_mended_and_nothing_is_trained_again(finished):
    project, _ = finished
    for lock in (".dvc/tmp/rwlock", "dvc.lock"):
        (project / lock).write_text("")
    run(project, "dvc repro", succeeds=False)
    assert run(project, "mrid check").count("which a killed `dvc` left empty") == 2
    assert stages_run(run(project, "dvc repro stage1")) == ["code", "source"]


def test_a_run_whose_outputs_were_not_pulled_gets_one_line(finished, tmp_path):
    run(tmp_path, f"git clone --quiet {finished[0]} .")
    [line] = run(tmp_path, "mrid compare HEAD HEAD", succeeds=False).splitlines()
    assert "dvc fetch" in line
