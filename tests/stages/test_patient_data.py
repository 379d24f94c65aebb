"""A cohort with a planted name and record number, under every command."""

import os
import re
import shutil
import subprocess
import sys
from functools import partial

import pandas as pd
import pytest

from mrid import load, save_figure
from mrid.cli.app import app
from tests.projects import run, run_stages, stages_from
from tests.use import write_film

NAME, NUMBER = "Quillfeather", "4471902"
PLANTED = re.compile(f"{NAME}|{NUMBER}".encode(), re.IGNORECASE)
REPORTS = ("Small left effusion.", "The left effusion has increased.", "The left effusion has decreased. No edema.")
SMALL = "runtime.workers=1 data.max_unreadable=0.1 data.val_share=0.3 data.test_share=0"


def write_cohort(folder):
    """The first patient's films lie in a folder of their name, and one of them is damaged."""
    rows = []
    for patient in range(20):
        (films := folder / (f"{NAME}_{NUMBER}" if patient == 0 else "films")).mkdir(exist_ok=True)
        for visit, report in enumerate((*REPORTS, "The lungs are clear.")):
            tags = {"PatientName": NAME, "PatientID": f"{NUMBER}{patient}", "StudyDate": f"2020010{visit + 1}"}
            film = write_film(films / f"{NAME}_{NUMBER}_{patient}_{visit}.dcm", **tags)
            mention = f"Mrs {NAME}, record {NUMBER}, is rotated." * (patient < 2)
            text = f"Record: {NUMBER}\nFindings: {report} {mention}\nSigned: Dr {NAME}"
            rows.append((f"p{patient}", f"s{patient}-{visit}", visit, film.relative_to(folder), text))
    (folder / rows[3][3]).write_bytes(b"damaged")
    table = pd.DataFrame(rows, columns=["patient_id", "study_id", "day_offset", "image", "report"])
    table.drop(index=3).to_csv(folder / "readable.csv", index=False)
    table.to_csv(folder / "manifest.csv", index=False)
    (folder / "manifest.csv").chmod(0o600)
    return rows[1][3], rows[0][3]


def run_without_dvc(project):
    """DVC then records what they wrote."""
    run_stages(stages_from("code", "final_model"))
    print(run(project, "dvc commit --force"))


def run_under_dvc(project):
    print(run(project, "dvc repro"), run(project, "mrid ablate 6 --rows a"), file=sys.stderr)
    print(*(log.read_text() for log in project.glob(".mrid/ablations/**/*.log")))


def run_everything(project, run_pipeline):
    def mrid(command):
        app(command.split(), standalone_mode=False)

    mrid("init . --preset smoke")
    run(project, "git config user.name test")
    run(project, "git config user.email test@example.org")
    current, prior = write_cohort(project)
    references = (project / "readable.csv").rename(project.with_name("references.csv"))
    mrid(f"use smoke --data manifest.csv --set {SMALL.replace(' ', ' --set ')}")
    mrid("upgrade")
    mrid("check --no-steps" if run_pipeline is run_without_dvc else "check")
    run_pipeline(project)
    elsewhere = shutil.copytree(project / "models/final", project.with_name("model"))
    mrid(f"predict manifest.csv --output predictions.csv --model {elsewhere}")
    save_figure(load(elsewhere).explain(current, prior), "from_python.svg")
    mrid(f"predict {current} --prior {prior} --json")
    mrid(f"explain {current} --prior {prior} --output explanation.svg")
    mrid("label manifest.csv")
    mrid(f"score {references} predictions.csv --split val --no-meteor")
    mrid("compare . .")
    run(project, "git add --all")
    run(project, "git commit --message results")


@pytest.mark.parametrize("run_stages", [run_without_dvc, pytest.param(run_under_dvc, marks=pytest.mark.slow)])
def test_the_name_and_the_number_reach_no_place_that_others_see(run_stages, tmp_path, monkeypatch, capfd, request):
    (project := tmp_path / "project").mkdir()
    monkeypatch.chdir(project)
    monkeypatch.delenv("DVC_ROOT", raising=False)
    request.addfinalizer(partial(os.umask, os.umask(0o022)))
    run_everything(project, run_stages)
    logs = capfd.readouterr()
    assert "Cannot read 1 of the images" in logs.err and "stage4: step" in logs.err
    assert PLANTED.search(pd.read_parquet(project / "data/reports.parquet")["text"].str.cat().encode())
    committed = subprocess.check_output(["git", "cat-file", "--batch-all-objects", "--batch"], cwd=project)
    shared = [file for place in ("models", "reports/public") for file in (project / place).rglob("*") if file.is_file()]
    places = {"git": committed, **{log: log.encode() for log in logs}, **{file: file.read_bytes() for file in shared}}
    assert b"bleu4" in committed and project / "models/final/tokenizer.json" in shared
    assert [
        (str(place)[:80], content[max(0, found.start() - 80) : found.end()])
        for place, content in places.items()
        if (found := PLANTED.search(content))
    ] == []
    assert not re.search(rb"DICM|<svg[^>]*xlink[\s\S]*base64|PAR1|predictions\.csv|from_python", committed)

    splits = (pd.read_parquet(project / "data/pairs.parquet"), pd.read_csv(project / "predictions.csv"))
    assert len({frozenset(zip(table["patient_id"], table["split"], strict=True)) for table in splits}) == 1

    # Only its owner may read the manifest.
    copies = [
        "data",
        "models",
        "reports",
        ".mrid",
        ".dvc",
        "predictions.csv",
        "from_python.svg",
        "reports/private/index.html",
    ]
    copies += ["data/source/reports/reports.parquet"]
    assert [name for name in copies if (project / name).stat().st_mode & 0o077] == []
