"""`runtime.trackers`: what each tracker holds after a stopped and resumed stage, and what a broken one costs."""

import getpass
import re
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from mrid.errors import MridError
from mrid.params.loading import parse_overrides
from mrid.project.check.checks import Checks, run_checks
from mrid.project.settings import own_values, preset_params
from mrid.training.run import fit
from mrid.workspace import Limits, Workspace
from tests.projects import ALWAYS, ENVIRONMENT, run, stages_run
from tests.settings import stage_params
from tests.tiny import TEXTS, tiny_trainer

SECRETS = {"data.path": "/ward-7/films", "reversal.base_url": "http://llm.hospital/v1", "plugins.own.patient": 77123456}
CURVE, LOGS = Path("curve.csv"), Path(".mrid/trackers")
STEPS = 5
slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("MLFLOW_TRACKING_URI", "DVC_EXP_NAME", "DVC_ROOT", "DVC_STUDIO_TOKEN"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delitem(ENVIRONMENT, name, raising=False)
    for name, value in {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_ALLOW_FILE_STORE": "true",
        "WANDB_MODE": "offline",
        "WANDB_ERROR_REPORTING": "false",
        "DVC_NO_ANALYTICS": "1",
    }.items():
        monkeypatch.setenv(name, value)


def train(*trackers, stop_at=None, limits=None, rank=0, **changes):
    """A checkpoint is written at every step."""
    params = preset_params(
        "smoke", SECRETS | {"runtime.trackers": [*trackers], "runtime.checkpoint_seconds": 0} | changes
    )
    trainer, steps = tiny_trainer(stage_params(rg=1)), iter(range(99))

    def stop(*_):
        if next(steps) == stop_at:
            raise KeyboardInterrupt

    trainer.task.register_forward_pre_hook(stop)
    trainer.distributed = type(trainer.distributed)(trainer.distributed.device, rank=rank)
    length, workspace = stage_params(rg=1, epochs=99, max_steps=STEPS), Workspace(Path(), limits=limits)
    return fit(trainer, length, Path("run/checkpoint.pt"), params, workspace, CURVE)[0]


def in_tensorboard(name):
    """Each run's points of one series, as they lie in its files."""
    from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

    runs = {}
    for file in sorted(LOGS.glob("tensorboard/*/events.*")):
        values = [(event.step, one) for event in LegacyEventFileLoader(str(file)).Load() for one in event.summary.value]
        runs.setdefault(file.parent.name, []).extend(
            (step, one.simple_value) for step, one in values if one.tag == name
        )
    return runs


def in_mlflow(name):
    from mlflow import MlflowClient

    client = MlflowClient(str((LOGS / "mlflow/mlruns").resolve()))
    runs = client.search_runs([client.get_experiment_by_name("mrid").experiment_id])
    assert all(one.info.status == "FINISHED" and one.data.tags.keys() == {"mlflow.runName"} for one in runs)
    history = {one.info.run_name: client.get_metric_history(one.info.run_id, name) for one in runs}
    return {run_name: [(point.step, point.value) for point in points] for run_name, points in history.items()}


def in_dvclive(name):
    files = LOGS.glob(f"dvclive/*/plots/metrics/{name}.tsv")
    return {file.parents[2].name: pd.read_csv(file, sep="\t").to_numpy().tolist() for file in files}


def in_wandb(name):
    from wandb.proto.wandb_internal_pb2 import Record

    runs = {}
    for file in LOGS.glob("wandb/*/wandb/offline-run-*/*.wandb"):
        # After a header, each record has a checksum, a length and a type. So short a log fits in one block.
        log, points = file.read_bytes()[7:], runs.setdefault(file.parents[2].name, [])
        while log:
            end = 7 + int.from_bytes(log[4:6], "little")
            row, log = Record.FromString(log[7:end]).history, log[end:]
            points += [(row.step.num, float(one.value_json)) for one in row.item if name in (one.key, *one.nested_key)]
    return runs


def assert_holds(points, curve, name):
    expected = curve[["step", name]].dropna()
    assert [step for step, _ in points] == expected["step"].tolist() != []
    assert [value for _, value in points] == pytest.approx(expected[name].tolist())


def everything_in(folder, pattern="*"):
    return b"".join(file.read_bytes() for file in folder.rglob(pattern) if file.is_file()).decode(errors="replace")


@pytest.mark.parametrize(
    "tracker", ["tensorboard", *(pytest.param(name, marks=slow) for name in ("mlflow", "wandb", "dvclive"))]
)
def test_a_resumed_stage_is_one_run_with_each_step_once_and_numbers_only(tracker, monkeypatch, capsys):
    pytest.importorskip(tracker)
    monkeypatch.setenv("DVC_EXP_NAME", "first-try")
    with pytest.raises(KeyboardInterrupt):
        train(tracker, stop_at=3)
    Path("run/checkpoint.pt").unlink()  # so the tracker is ahead of the checkpoint
    monkeypatch.setenv("DVC_EXP_NAME", "second-try")
    monkeypatch.setenv("WORLD_SIZE", "2")
    train(tracker, **{"stage4.epochs": 3})

    assert "Warning" not in capsys.readouterr().err
    for series in ("loss", "val_rg"):
        [(name, points)] = globals()[f"in_{tracker}"](series).items()
        assert name.startswith("first-try_stage")
        assert_holds(points, pd.read_csv(CURVE), series)
    held = everything_in(LOGS, "*.wandb" if tracker == "wandb" else "*")
    assert "train.learning_rate" in held + str(list(LOGS.rglob("*")))
    host = [socket.gethostname(), sys.executable, f": {getpass.getuser()}\n"]
    assert not [secret for secret in (*map(str, SECRETS.values()), *TEXTS, *host) if secret in held]
    assert {path.name for path in Path().iterdir()} == {".mrid", "run", CURVE.name}


@pytest.mark.parametrize(
    ("script", "warning"),
    [
        ("print('failed No route.'); exit(1)", "tensorboard failed: No route."),
        ("print('ready here', flush=True); os.abort()", "tensorboard failed: it ended with status -6."),
        ("time.sleep(60)", "tensorboard has not answered"),
        ("print('ready here', flush=True); time.sleep(60)", "tensorboard hangs, and was stopped."),
    ],
)
def test_a_tracker_that_fails_or_hangs_is_named_and_costs_no_training(script, warning, monkeypatch, capsys):
    Path("sender.py").write_text(f"import os, time; {script}")
    monkeypatch.setattr("mrid.training.trackers.SENDER", Path("sender.py"))
    monkeypatch.setattr("mrid.training.trackers.PATIENCE_SECONDS", 1 if "sleep" in script else 60)
    assert train("tensorboard")[-1]["step"] == STEPS
    assert f"Warning: {warning}" in capsys.readouterr().err


@pytest.mark.parametrize("how", [{"limits": Limits(1)}, {"rank": 1}, {"runtime.trackers": []}])
def test_nothing_is_started_by_default_in_a_rehearsal_or_beside_the_main_process(how, monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("A process was started."))
    assert train("tensorboard", **how) and not LOGS.exists()


def checked(*trackers):
    checks = Checks(preset_params("smoke", {"runtime.trackers": [*trackers]}), Workspace(Path()))
    [outcome] = run_checks(check for check in checks.all() if check.__name__ == "trackers")
    return outcome


def test_a_missing_or_misspelt_tracker_is_named_before_training(monkeypatch):
    with pytest.raises(MridError, match=r"runtime.trackers.0 is 'tensorbord': it should be 'tensorboard', 'mlflow'"):
        train("tensorbord")
    monkeypatch.setitem(sys.modules, "wandb", None)
    with pytest.raises(MridError, match="pip install wandb`"):
        train("tensorboard", "wandb", stop_at=0)
    assert "pip install wandb`" in checked("wandb").message
    assert checked("tensorboard") == ("trackers", True, f"tensorboard: {LOGS.resolve()}/tensorboard.")


@slow
def test_a_server_that_is_down_is_named_without_its_password(monkeypatch, capsys):
    pytest.importorskip("mlflow")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ann:sesame@{address}")
        outcome = checked("mlflow")
        assert train("mlflow")[-1]["step"] == STEPS
    assert not outcome.ok
    for said in (outcome.message, capsys.readouterr().err):
        assert "mlflow failed" in said and address in said and "sesame" not in said


def test_trackers_can_be_set_and_are_kept_by_another_preset():
    params = preset_params("smoke", parse_overrides(["runtime.trackers=[tensorboard, mlflow]"]))
    assert own_values(params.model_dump()) == {"runtime.trackers": ["tensorboard", "mlflow"]}


@slow
def test_an_experiment_in_a_copy_sends_every_curve_and_no_patient_data_and_leaves_git_clean(monkeypatch):
    trackers = ["tensorboard", "mlflow", "dvclive"]
    for tracker in trackers:
        pytest.importorskip(tracker)
    run(".", "mrid init . --preset smoke --set stage0.epochs=1 --set stage0.max_steps=2")
    run(".", f"dvc exp run --temp --name tried -S 'runtime.trackers=[{','.join(trackers)}]'")
    assert not run(".", "git status --porcelain")
    run(".", "dvc exp apply tried")
    assert not run(".", "git diff dvc.yaml")

    curves = {stage: Workspace(Path()).curve(stage) for stage in ("encoder", *(f"stage{one}" for one in range(5)))}
    for tracker in trackers:
        runs = {tuple(name.split("_")[:2]): points for name, points in globals()[f"in_{tracker}"]("loss").items()}
        assert runs.keys() == {("tried", stage) for stage in curves}
        for stage, file in curves.items():
            assert_holds(runs["tried", stage], pd.read_csv(file), "loss")
    pairs, reports = Workspace(Path()).read_studies()
    held = everything_in(LOGS)
    ids = pairs[["patient_id", "study_id", "image_id"]].to_numpy().ravel()
    assert not [
        one for one in (*ids, *reports["text"].dropna(), "data/phantom") if re.search(rf"\b{re.escape(one)}\b", held)
    ]

    run(".", "mrid use smoke --set runtime.trackers=[]")
    assert not set(stages_run(run(".", "dvc repro"))) - set(ALWAYS)
