"""Defaults that keep results fresh, and patient data in."""

import errno
import json
import os
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from mrid.cli.project import use
from mrid.errors import MridError, exit_on_error
from mrid.files import atomic_path, digest_contents
from mrid.params.loading import load_params
from mrid.project.check import checks
from mrid.project.repository import copy_template, start_repository
from mrid.project.settings import preset_params, preset_text, rewrite
from mrid.reversal.llm.server import Server
from mrid.text.tokenizer import ReportTokenizer
from mrid.workspace import Workspace
from tests.projects import run, run_stages
from tests.sources.datasets import write_manifest
from tests.use import write_film


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    copy_template(Path())


def test_each_thing_outside_the_project_reruns_what_reads_it_when_it_is_replaced(tmp_path, monkeypatch):
    manifest = write_manifest(tmp_path)
    texts = dict.fromkeys(("encoder/weights", "bert/weights", "base/vocab.txt", "chexbert.pth", "annotation.json"), "1")
    texts["lexicon/findings.toml"] = '[edema]\nfinding = ["wet lungs"]'
    texts["labels.csv"] = "study_id,finding,direction\na,edema,stable\n"
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    named = {
        "data": {"path": manifest, "lexicon": "lexicon", "progression_labels": "labels.csv"},
        "model": {"image_encoder": "encoder", "text_encoder": "bert"},
        "evaluate": {"chexbert": "chexbert.pth", "chexbert_base": "base", "annotation": "annotation.json"},
    }
    values = {f"{block}.{key}": str(tmp_path / name) for block in named for key, name in named[block].items()}
    params, served = preset_params("smoke", values | {"reversal.backend": "llm"}), ["first"]
    Workspace.params.write_text(rewrite(preset_text("demo"), params)[0])
    monkeypatch.setattr(Server, "describe_model", lambda _: json.dumps([{"id": served[-1]}]))
    stages = YAML().load(Workspace.pipeline)["stages"]

    def inputs():
        run_stages("code source", params)
        return {name: digest_contents(map(Path, stage.get("deps", []))) for name, stage in stages.items()}

    def rerun_after(change, *arguments):
        before = dict(seen)
        change(*arguments)
        seen.update(inputs())
        return {stage for stage in stages if seen[stage] != before[stage]}

    def replace(name, old, new):
        """With its size and time kept, as by `cp -p`."""
        file, times = tmp_path / name, (tmp_path / name).stat()
        file.write_text(file.read_text().replace(old, new))
        os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))

    seen = inputs()
    assert rerun_after(os.utime, tmp_path / "encoder/weights", (0, 0)) == set()
    building = {"check_weights", "stage0", "initialise"}
    assert rerun_after(replace, "encoder/weights", "1", "2") == {*building, "train_encoder"}
    assert rerun_after(replace, "bert/weights", "1", "2") == building
    for name in ("chexbert.pth", "base/vocab.txt"):
        assert rerun_after(replace, name, "1", "2") == {"check_weights", "evaluate"}
    assert rerun_after(replace, "annotation.json", "1", "2") == {"published_cohorts"}
    assert rerun_after(served.append, "second") == {"reverse"}
    assert rerun_after(replace, "labels.csv", "stable", "better") == {"build_labels", "classify"}
    assert rerun_after(replace, manifest, "effusion", "edema") == {"parse_reports", "build_timeline"}
    assert rerun_after(write_film, tmp_path / "films/1.png") == {"pack_images", "published_cohorts"}
    assert rerun_after(replace, "lexicon/findings.toml", "wet", "wat") > {"label_findings", "reverse", "evaluate"}


def test_another_preset_keeps_what_the_user_set(capsys):
    mine = {"seed": 4, "data.val_share": 0.3, "evaluate.chexbert": "lab/chexbert", "stage2.midm": 0.25}
    Workspace.params.write_text(rewrite(preset_text("demo"), preset_params("demo", mine))[0])
    use("smoke", assignments=["runtime.workers=1"])
    assert load_params(Workspace.params) == preset_params("smoke", mine | {"runtime.workers": 1})
    assert "Kept your seed, data.val_share, stage2.midm, evaluate.chexbert." in capsys.readouterr().out
    use("demo", reset=True)
    assert load_params(Workspace.params) == preset_params("demo", {"data.val_share": 0.3})


def test_a_word_needs_several_patients_and_a_long_number_never_gets_one(tmp_path):
    texts = [f"Edema {'Quillfeather' * (n < 20)} 4471902 mrn8812 12 mm" for n in range(30)]
    ReportTokenizer.from_texts(texts, 100, patients=[f"p{n // 5}" for n in range(30)]).save(tmp_path / "saved.json")
    saved = (tmp_path / "saved.json").read_text()
    assert [word in saved for word in ('"mm"', '"12"', "quillfeather", "4471902", "8812")] == [True] * 2 + [False] * 3


def test_a_read_only_project_fails_the_check(monkeypatch):
    def refuse(**_):  # as the system would; the tests may run as root, whom it never refuses
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    monkeypatch.setattr(checks, "TemporaryFile", refuse)
    [outcome] = checks.run_checks([checks.Checks(preset_params("smoke"), Workspace(Path())).disk])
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
