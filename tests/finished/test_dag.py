"""The whole pipeline under real DVC, on the smoke preset, in a project made by `mrid init`."""

import json
import random
import re
import shutil
import subprocess
import sys
import time

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

import mrid
from tests.projects import ALWAYS, ENVIRONMENT, run, stages_run
from tests.use import write_film

pytestmark = pytest.mark.xdist_group("finished")

ON_CPU = "mrid use smoke --set runtime.device=cpu"


def weights(folder, model):
    return load_file(folder / "models" / model / "model.safetensors")


def test_a_run_gives_every_result(finished):
    metrics = json.loads((finished / "reports/metrics.json").read_text())
    assert (metrics["split"], metrics["source"]) == ("val", "phantom")
    assert set(metrics["progression"]) == {
        "zero_shot",
        "few_shot",
        "supervised",
        "wrong_prior",
        "heads",
        "heads_wrong_prior",
    }
    assert all(0 <= metrics[task][name] <= 1 for task in ("lrrg", "rrg") for name in ("bleu1", "bleu4", "rouge_l"))

    studies = pd.read_parquet(finished / "data/pairs.parquet").query("split == 'val'")
    written = pd.read_parquet(finished / "data/predictions.parquet").groupby("task")["study_id"].agg(sorted)
    assert written["rrg"] == sorted(studies["study_id"])
    assert written["lrrg"] == sorted(studies.dropna(subset="prior_study_id")["study_id"])
    assert "progression.zero_shot" in (finished / "models/final/README.md").read_text()
    assert "stage4.csv" in run(finished, "dvc plots show --json")
    assert not list(finished.glob(".mrid/resume/*/"))


def test_stages_follow_table_1_and_only_the_first_two_see_reversed_pairs(finished):
    computed = [set(pd.read_csv(finished / f"reports/curves/stage{number}.csv")) for number in range(1, 5)]
    five = {"mrm", "midm", "irc", "irm", "rg"}
    assert [names & five for names in computed] == [{"mrm", "midm", "irc"}, five, five, {"rg"}]
    record = json.loads((finished / "models/stage4/config.json").read_text())["record"]
    reversed_pairs = int(pd.read_parquet(finished / "data/reversed.parquet")["accepted"].sum())
    added = [record["metrics"][f"stage{number}"]["samples"] - record["studies"] for number in range(1, 5)]
    assert reversed_pairs and added == [reversed_pairs, reversed_pairs, 0, 0]


def test_an_experiment_reruns_from_its_stage_on_and_commits_no_patient_data(project, finished):
    no_matter = "-S stage1.midm=1 -S runtime.workers=1 -S reversal.base_url=http://127.0.0.1:9/v1"
    rerun = stages_run(run(project, f"dvc exp run stage3 -S stage2.midm=0.25 {no_matter}"))
    assert rerun == [*ALWAYS, "stage2", "stage3"]
    assert not torch.equal(*(weights(one, "stage2")["objectives.midm.head.weight"] for one in (project, finished)))

    committed = subprocess.check_output(["git", "cat-file", "--batch-all-objects", "--batch"], cwd=project)
    assert b"midm: 0.25" in committed
    assert not re.search(rb"\xff\xd8\xff|\x89PNG|PAR1|base64,", committed)
    sentences = pd.read_parquet(project / "data/reports.parquet")["text"].dropna().str.split(r"\. ").explode()
    pairs = pd.read_parquet(project / "data/pairs.parquet")
    private = {*sentences[sentences.str.len() > 20], *pairs["patient_id"], *pairs["study_id"], *pairs["image_id"]}
    assert len(private) > 300 and not [text for text in private if text.encode() in committed]


@pytest.mark.slow
def test_locks_that_a_kill_left_empty_are_mended_and_nothing_runs_again(project):
    for lock in (".dvc/tmp/rwlock", "dvc.lock"):
        (project / lock).write_text("")
    run(project, "dvc status", succeeds=False)
    assert run(project, "mrid check --no-steps").count("which a killed `dvc` left empty") == 2
    assert stages_run(run(project, "dvc repro pack_images")) == ALWAYS


def test_a_run_whose_outputs_were_not_pulled_gets_one_line(finished, tmp_path):
    run(tmp_path, f"git clone --quiet {finished} .")
    [line] = run(tmp_path, "mrid compare HEAD HEAD", succeeds=False).splitlines()
    assert "dvc fetch" in line


def test_a_remote_gets_only_models_and_a_colleague_predicts_with_one(project, tmp_path):
    run(tmp_path, "git clone --bare project origin.git")
    for command in (
        f"git remote add origin {tmp_path}/origin.git",
        f"dvc remote add --default storage {tmp_path}/storage",
        "git commit --all --message remote",
        "git push origin HEAD",
        "dvc push --run-cache",
        "dvc exp run -s stage1 --name other -S stage1.midm=0.5",
        "dvc exp push origin other --run-cache",
    ):
        run(project, command)
    stored = [file.read_bytes() for file in tmp_path.glob("storage/**/*") if file.is_file()]
    assert (project / "models/stage1/model.safetensors").read_bytes() in stored
    assert not [content for content in stored if content.startswith((b"\xff\xd8", b"\x89PNG", b"PAR1", b"\x93NUMPY"))]
    pairs = pd.read_parquet(project / "data/pairs.parquet")
    ids = re.compile("|".join({*pairs["patient_id"], *pairs["study_id"], *pairs["image_id"]}).encode())
    assert not any(map(ids.search, stored))

    run(tmp_path, "git clone origin.git theirs")
    run(tmp_path / "theirs", "dvc pull models/final")
    assert run(tmp_path / "theirs", f"mrid predict --allow-unfamiliar {write_film(tmp_path / 'film.png')}")
    run(tmp_path / "theirs", "dvc exp pull origin other --no-cache")
    assert not (tmp_path / "theirs/data").exists()


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("+stage2.midmm=1", "stage2.midmm is not a parameter; did you mean midm?"),
        pytest.param("images.crop=50", "images.crop (50) must be a multiple", marks=pytest.mark.slow),
    ],
)
def test_a_mistake_stops_the_run_before_training_with_one_message(project, setting, message):
    output = run(project, f"dvc exp run stage1 -S {setting}", succeeds=False)
    assert message in output and output.count("Error: ") == 1 and "Traceback" not in output
    assert "stage1" not in stages_run(output)


@pytest.mark.slow
def test_three_kills_at_random_moments_change_no_bit(project):
    run(project, f"{ON_CPU} --set stage2.max_steps=120 --set runtime.checkpoint_seconds=0")
    run(project, "python -m mrid.stage stage2")
    expected = weights(project, "stage2")
    shutil.rmtree(project / ".mrid/resume")
    shutil.rmtree(project / "models/stage2")

    def saved():
        return [file.stat().st_mtime_ns for file in project.glob(".mrid/resume/*/checkpoint.pt")]

    moments = random.Random(0)
    for _ in range(3):
        before = saved()
        with subprocess.Popen([sys.executable, "-m", "mrid.stage", "stage2"], cwd=project, env=ENVIRONMENT) as trainer:
            while saved() == before and trainer.poll() is None:
                time.sleep(0.01)
            time.sleep(moments.uniform(0, 0.3))
            trainer.kill()
        assert not (project / "models/stage2").exists()
    assert "continuing from step" in run(project, "python -m mrid.stage stage2")
    torch.testing.assert_close(weights(project, "stage2"), expected, atol=0, rtol=0)


@pytest.mark.slow
def test_two_processes_write_the_same_reports_as_one(finished, project):
    run(project, f"{ON_CPU} --set runtime.processes=2")
    run(project, "python -m mrid.stage generate", afresh=True)
    for table in ("data/predictions.parquet", "data/controls.parquet"):
        pd.testing.assert_frame_equal(pd.read_parquet(project / table), pd.read_parquet(finished / table))


@pytest.mark.slow
def test_two_processes_run_the_whole_curriculum_as_one_does(project):
    curves = []
    for processes in (1, 2):
        run(
            project,
            f"{ON_CPU} --set model.dropout=0 --set train.precision=fp32 --set runtime.processes={processes}",
        )
        assert f"on {processes} x cpu" in run(project, "dvc repro --force --downstream initialise", afresh=True)
        curves.append(pd.concat(map(pd.read_csv, sorted(project.glob("reports/curves/*.csv")))))
    columns = ["loss", "mrm", "midm", "irc", "irm", "rg", "val_rg", "gradient_norm"]
    pd.testing.assert_frame_equal(curves[0][columns], curves[1][columns], rtol=1e-3)


@pytest.mark.filterwarnings("ignore::mrid.MridWarning")
def test_a_model_of_the_phantom_refuses_other_films_and_names_one_that_reads_them(finished, tmp_path):
    with pytest.raises(mrid.MridError, match=r"unlike the films .* use --model starter"):
        mrid.load(finished / "models/final").predict(write_film(tmp_path / "film.png"))
