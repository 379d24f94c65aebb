"""What a stage shows while it trains, and `mrid snapshot`."""

import re
import shutil
import threading
from pathlib import Path

import pandas as pd
import pytest
import torch

import mrid
from mrid.bundle.bundle import Bundle
from mrid.cli.project import snapshot
from mrid.errors import MridError
from mrid.files import write_text
from mrid.project.settings import preset_params, preset_text
from mrid.text.masking import WordMasker, masking_table
from mrid.training.checkpoint import Checkpoint
from mrid.training.curriculum import CurriculumStage, SingleImageStage, StageData
from mrid.training.curve import ends_row, losses_of
from mrid.training.progress_line import ProgressLine
from mrid.training.resume import resume_folder
from mrid.training.run import fit_stage
from mrid.workspace import TEMPLATE, Workspace
from tests.tiny import ALONE, SAMPLES, TEXTS, tiny_bundle, tiny_features
from tests.use import write_pair

CURVE = Workspace.curves / "stage2.csv"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DVC_ROOT", str(tmp_path))
    shutil.copy(TEMPLATE / Workspace.pipeline, tmp_path)
    write_text(Workspace.params, preset_text("demo"))


def train(name="stage2", seconds=0, seed=0, **before_step):
    """Five steps. `at_3=action` calls it once three are done, and their row and checkpoint are written."""
    changes = {"train.batch_size": 4, "train.precision": "fp32", "runtime.checkpoint_seconds": seconds, "seed": seed}
    params = preset_params("smoke", changes | {f"{name}.epochs": 9, f"{name}.max_steps": 5})
    bundle, features = tiny_bundle(Path("encoder"), dropout=0.1), tiny_features()
    samples = SAMPLES if name != "stage0" else [SAMPLES[5], SAMPLES[7]] * 4
    data = StageData(features, WordMasker(masking_table(TEXTS)), samples, samples[:2])
    settings = getattr(params, name), params.train, params.objectives, ALONE, seed
    task = CurriculumStage(bundle, data, *settings)
    if name == "stage0":
        task = SingleImageStage(features.encoder, bundle, data, *settings)
    steps = iter(range(99))
    task.register_forward_pre_hook(lambda *_: (before_step.get(f"at_{next(steps)}", int)(), None)[1])
    fit_stage(name, task, bundle, params, workspace := Workspace.here(), ALONE)
    return task, pd.read_csv(workspace.curve(name)).to_dict("records")


def interrupt():
    raise KeyboardInterrupt


def test_a_watched_and_snapshotted_stage_ends_as_one_left_alone(tmp_path, monkeypatch, capsys):
    alone, curve = train(seconds=600)
    shutil.rmtree(".mrid")
    monkeypatch.setattr("mrid.console.SECONDS_BETWEEN_LOG_LINES", 0.01)
    seen = {}

    def look():
        seen["curve"] = pd.read_csv(CURVE)
        with torch.random.fork_rng():  # as if it were another process
            snapshot(Path("early"))
        seen["weights"] = torch.load(next(Path(".mrid/resume").glob("*/checkpoint.pt")))["task"]

    watched, watched_curve = train(at_3=look)
    torch.testing.assert_close(watched.state_dict(), alone.state_dict(), atol=0, rtol=0)
    assert pd.DataFrame(map(losses_of, watched_curve)).equals(pd.DataFrame(map(losses_of, curve)))
    assert seen["curve"]["loss"].tolist() == pytest.approx([row["loss"] for row in curve[:3]], rel=1e-4)
    assert re.search(
        r"stage2: 3/5, loss [\d.]+, mrm .*, val_rg [\d.]+, \S+ s a step, 0:\S+ left", capsys.readouterr().err
    )

    early = Bundle.load(Path("early"))
    saved = {f"network.{name}": one for name, one in early.network.state_dict().items()}
    saved |= {f"objectives.{name}": one for name, one in early.objective_weights.items()}
    assert "objectives.midm.head.weight" in saved
    torch.testing.assert_close(saved, {name: seen["weights"][name] for name in saved}, atol=0, rtol=0)
    assert "This is a snapshot of stage2 at step 3 of 5" in Path("early/README.md").read_text()
    assert isinstance(mrid.load("early").generate(*write_pair(tmp_path)), str)


def test_a_stopped_copy_can_be_snapshotted_once_it_is_gone_and_its_curve_resumes_with_each_row_once(
    tmp_path, monkeypatch
):
    (copy := tmp_path / "copy").mkdir()
    shutil.copy(Workspace.pipeline, copy)
    monkeypatch.chdir(copy)
    with pytest.raises(KeyboardInterrupt):
        train(at_2=interrupt)
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(copy)
    snapshot(Path("stopped"))
    assert Bundle.load(Path("stopped")).record.metrics["snapshot"] == {"stage": "stage2", "step": 2, "steps": 5}

    write_text(CURVE, "step,loss\n1,9\n2,9\n3,9\n")
    rows = []
    train(at_0=lambda: rows.extend(pd.read_csv(CURVE)["step"]))
    assert rows == [1, 2] and pd.read_csv(CURVE)["step"].tolist() == [1, 2, 3, 4, 5]


def test_a_snapshot_of_stage_0_has_the_encoder_as_it_has_been_trained():
    task, _ = train("stage0")
    snapshot(Path("single"))
    saved = Bundle.load(Path("single")).load_image_encoder().state_dict()
    torch.testing.assert_close(saved, task.image_encoder.state_dict(), atol=0, rtol=0)
    assert any(not torch.equal(saved[name], one) for name, one in tiny_features().encoder.state_dict().items())


def test_with_nothing_to_snapshot_the_reason_is_given_and_nothing_is_written():
    def refused(message, run=None):
        with pytest.raises(MridError, match=message):
            snapshot(Path("model"), run)

    refused("no stage is training")
    with resume_folder("train_encoder", preset_params("smoke"), Workspace.here(), ALONE):
        refused("the image encoder trains first")
        with resume_folder("stage1", preset_params("smoke"), Workspace.here(), ALONE):
            refused(r"--run: stage1-\w+, train_encoder-\w+\.")
            refused("stage1 has not written a checkpoint. Try again", run="stage1")
            refused("No run is called stage3", run="stage3")
    assert not Path("model").exists()
    with pytest.raises(MridError, match="not an empty folder"):
        snapshot(Path(".mrid"))


@pytest.mark.parametrize(
    ("steps", "first"), [(100_000, [1, 2, 4, 8, 16, 32, 50, 100]), (120, [1, 2, 3, 6, 9]), (7, [1, 2, 3, 4, 5])]
)
def test_rows_come_early_however_long_the_stage(steps, first):
    assert [step for step in range(1, first[-1] + 1) if ends_row(step, steps)] == first


def test_checkpoints_come_early_and_then_as_seldom_as_asked(monkeypatch):
    now, saved = [0], []
    monkeypatch.setattr("mrid.training.checkpoint.time.monotonic", lambda: now[0])
    checkpoint = Checkpoint(Path("checkpoint.pt"), 600)
    for now[0] in range(2000):
        if checkpoint.is_due:
            checkpoint.save({})
            saved.append(now[0])
    assert saved == [10, 30, 70, 150, 310, 630, 1230, 1830]


def test_the_line_gives_the_pace_without_the_first_step(monkeypatch):
    now = [0]
    monkeypatch.setattr("mrid.training.progress_line.time.monotonic", lambda: now[0])
    line = ProgressLine("stage1", 100_000, done=996)
    now[0] = 25
    assert str(line) == "stage1: 996/100,000, 0:00:25 into the first step"
    for now[0] in (30, 32, 34, 36):
        line.advance()
    line.show(losses_of({"step": 1000, "loss": 2.5, "midm": 0.25, "midm_target_variance": 1, "gradient_norm": 3}))
    assert str(line) == "stage1: 1,000/100,000, loss 2.5, midm 0.25, 2 s a step, 55:00:00 left"


def test_a_log_gets_lines_while_one_step_goes_on(monkeypatch):
    written = threading.Semaphore(0)
    monkeypatch.setattr("mrid.console.SECONDS_BETWEEN_LOG_LINES", 0.01)
    monkeypatch.setattr("mrid.console.say", lambda line: "first step" in line and written.release())
    with ProgressLine("stage1", 9, done=0).drawn():
        assert written.acquire(timeout=30) and written.acquire(timeout=30)


def test_a_terminal_gets_the_line_in_place(monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    line = ProgressLine("stage1", 9, done=0)
    with line.drawn():
        line.advance()
        line.show({"loss": 1.5})
    shown = capsys.readouterr().err
    assert "stage1: 1/9, loss 1.5" in shown and shown.count("\n") == 1
