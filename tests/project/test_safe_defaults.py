"""Defaults that keep results fresh, and patient data in."""

import errno
import os
import shutil
import subprocess
from importlib import import_module
from pathlib import Path

import pytest

from mrid.cli.project import use
from mrid.cli.using import prepare_output
from mrid.errors import MridError, exit_on_error
from mrid.files import atomic_path
from mrid.params.loading import load_params
from mrid.project import checks, paths
from mrid.project.scaffold import copy_template, start_repository
from mrid.project.settings import preset_params, preset_text, rewrite
from mrid.text.tokenizer import ReportTokenizer
from tests.projects import run


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    copy_template(Path())


@pytest.mark.parametrize(
    ("key", "named", "rerun"),
    [
        ("model.image_encoder", "outside", {"check_weights", "stage0", "train_encoder"}),
        ("model.text_encoder", "outside", {"check_weights", "stage0", "initialise"}),
        ("evaluate.chexbert", "outside/file", {"check_weights", "evaluate"}),
        ("evaluate.annotation", "outside/file", {"published_cohorts"}),
    ],
)
def test_a_file_replaced_under_the_same_name_reruns_what_read_it(tmp_path, key, named, rerun):
    (tmp_path / "outside").mkdir()
    (file := tmp_path / "outside/file").write_text("old")

    def fingerprints():
        import_module("stages.code").main(preset_params("smoke", {key: str(tmp_path / named)}))
        return {stage.name: stage.read_text() for stage in paths.CODE.iterdir()}

    before = fingerprints()
    os.utime(file, (0, 0))
    assert fingerprints() == before
    (tmp_path / "new").write_text("new")
    os.utime(tmp_path / "new", (0, 0))
    shutil.copy2(tmp_path / "new", file)
    assert {stage for stage, found in fingerprints().items() if found != before[stage]} == rerun


def test_another_preset_keeps_what_the_user_set(capsys):
    mine = {"seed": 4, "data.val_share": 0.3, "evaluate.chexbert": "lab/chexbert", "stage2.midm": 0.25}
    paths.PARAMS.write_text(rewrite(preset_text("demo"), preset_params("demo", mine))[0])
    use("smoke", assignments=["runtime.workers=1"])
    assert load_params(paths.PARAMS) == preset_params("smoke", mine | {"runtime.workers": 1})
    assert "Kept your seed, data.val_share, stage2.midm, evaluate.chexbert." in capsys.readouterr().out
    use("demo", reset=True)
    assert load_params(paths.PARAMS) == preset_params("demo", {"data.val_share": 0.3})


def test_a_word_needs_several_patients_and_a_long_number_never_gets_one(tmp_path):
    texts = [f"Edema {'Quillfeather' * (n < 20)} 4471902 mrn8812 12 mm" for n in range(30)]
    ReportTokenizer.from_texts(texts, 100, patients=[f"p{n // 5}" for n in range(30)]).save(tmp_path / "saved.json")
    saved = (tmp_path / "saved.json").read_text()
    assert [word in saved for word in ('"mm"', '"12"', "quillfeather", "4471902", "8812")] == [True] * 2 + [False] * 3


def test_git_sees_no_output_nor_its_name():
    start_repository(Path())
    for output in map(Path, ("explanation.png", "new/Ann [1] *.csv")):
        prepare_output(output)
        output.touch()
    Path("new/notes.txt").touch()
    assert subprocess.check_output(["git", "status", "--porcelain", "-uall"], text=True) == "?? new/notes.txt\n"
    with pytest.raises(MridError, match="Git tracks"):
        prepare_output(paths.PIPELINE)
    with pytest.raises(MridError, match="Cannot write --output"):
        prepare_output(Path("new/notes.txt/out.csv"))


def test_a_read_only_project_fails_the_check(monkeypatch):
    def refuse(**_):  # as the system would; the tests may run as root, whom it never refuses
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    monkeypatch.setattr(checks, "TemporaryFile", refuse)
    [outcome] = checks.run_checks([checks.Checks(preset_params("smoke"), Path()).disk])
    assert not outcome.ok and "Read-only file system" in outcome.message


def test_the_project_turns_automatic_pushes_off():
    start_repository(Path())
    assert run(Path(), "dvc config --project exp.auto_push").strip() == "false"


def test_two_writers_of_one_file_leave_one_of_them_whole(monkeypatch):
    with atomic_path(Path("table")) as first:
        first.write_text("first")
        monkeypatch.setattr(os, "getpid", lambda: 0)
        with atomic_path(Path("table")) as second:
            second.write_text("second")
    assert Path("table").read_text() == "first"


def test_an_interruption_gets_one_line(capsys):
    with pytest.raises(SystemExit, match="130"), exit_on_error():
        raise KeyboardInterrupt
    assert capsys.readouterr().err == "Stopped. Run the same command again to continue.\n"


@pytest.mark.parametrize("values", [{"generate.length_penalty": 1000}, {"model.dropout": 1}])
def test_a_value_that_cannot_work_is_refused_on_loading(values):
    with pytest.raises(MridError, match=next(iter(values))):
        preset_params("demo", values)
