"""Which stages an edit reruns."""

import shutil
from pathlib import Path

import pytest

from mrid.cli.project import init
from mrid.files import read_json, write_text
from mrid.model.plugged import ARGUMENTS
from mrid.project import code
from mrid.project.check.checks import not_downloaded
from mrid.project.code import Code
from mrid.project.settings import preset_params
from mrid.project.stages import STAGES
from mrid.training import start_from
from mrid.workspace import Workspace
from tests.projects import run_stages

CURRICULUM = {"stage1", "stage2", "stage3", "stage4"}
FORMAT_2 = Path(__file__).parents[1] / "fixtures/format_2"


def fingerprints(project):
    run_stages("code", folder=project)
    return {file.name: read_json(file) for file in (project / Workspace.code).iterdir()}


def changed(before, after):
    return {stage for stage in before if before[stage] != after[stage]}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    init(folder := tmp_path_factory.mktemp("project"), "smoke")
    return folder


@pytest.fixture(scope="module")
def copied_code(tmp_path_factory):
    folder = tmp_path_factory.mktemp("code")
    return {name: shutil.copytree(source, folder / name) for name, source in code.ROOTS.items()}


@pytest.mark.parametrize(
    ("file", "old", "new", "rerun", "spared"),
    [
        ("training/objectives/irm.py", "return", "return 0,", {"stage2"}, {"initialise", "generate", "reverse"}),
        ("training/run.py", "denormal(True)", "denormal(False)", CURRICULUM, {"initialise", "train_encoder"}),
        (
            "model/decoders/search.py",
            "def beam_search(",
            "def beam_search(_, ",
            {"generate"},
            {"stage4", "train_encoder"},
        ),
        ("params/schema.py", "items() if weight}", "items()}", CURRICULUM, {"pack_images", "initialise", "generate"}),
        ("workspace.py", '"study_id", "text"', '"text"', {"build_pairs", "stage1"}, set()),
        ("workspace.py", "    lock =", "    mine = _Place('mine')\n    lock =", set(), set(STAGES)),
        ("training/run.py", "is left out", "is skipped", set(), set(STAGES)),
        ("text/lexicon/cues.toml", "\n", "\n\n", {"evaluate", "build_labels"}, {"pack_images", "encode_images"}),
        ("text/lexicon/changes.json", "\n", "\n\n", {"stage1", "classify"}, {"pack_images"}),
        ("evaluation/report/templates/page.html", "\n", "\n\n", {"report"}, {"evaluate"}),
        ("bundle/card.py", "## ", "### ", {"final_model"}, set(STAGES) - {"final_model"}),
        ("training/progress_line.py", " a step", " each step", set(), set(STAGES)),
        ("training/loop.py", "\n\n\nclass ", "\n\n\n# Only a comment.\nclass ", set(), set(STAGES)),
    ],
)
def test_an_edit_changes_the_stages_that_reach_it(project, copied_code, monkeypatch, file, old, new, rerun, spared):
    monkeypatch.setattr(code, "ROOTS", copied_code)
    before, edited = fingerprints(project), copied_code["mrid"] / file
    assert old in edited.read_text()
    edited.write_text(edited.read_text().replace(old, new))
    assert rerun <= (found := changed(before, fingerprints(project))) and not spared & found


@pytest.mark.parametrize(
    ("main", "other"),
    [
        ("from mrid.other import used\ndef main(): used()", "def used(): return VALUE\nVALUE = 1"),
        ("def main():\n from mrid.other import used as it\n it()", "def used(): return 1"),
        ("from mrid import other\ndef main(): other.used()", "def used(): return 1"),
        ("import mrid.other\ndef main(): mrid.other.used()", "def used(): return 1"),
        ("from mrid import other\ndef main(): getattr(other, 'used')", "def used(): return 1"),
        ("from mrid.other import *\ndef main(): used()", "def used(): return 1"),
        ("from mrid.other import TABLE\ndef main(): TABLE", "TABLE = {}\nTABLE['a'] = 1"),
        ("from mrid.other import TABLE\ndef main(): TABLE", "TABLE = {}\nTABLE.update(a=1)"),
        ("from mrid.other import Own\ndef main(): Own()", "class Base:\n x = 1\nclass Own(Base): pass"),
        ("from mrid.other import Own\ndef main(): Own()", "class Part:\n x = 1\nclass Own:\n part: 'int' | Part"),
        ("from mrid.other import used\ndef main(): used()", "def wrap(f): return 1\n@wrap\ndef used(x=0): pass"),
        ("from mrid.other import used\ndef main(): used()", "A, B = 0, 1\ndef used(x=B): pass"),
        ("from mrid.other import used\ndef main(): used()", "from torch import l1 as loss\ndef used(): loss()"),
        ("from mrid.other import used\ndef main(): used()", "from library1 import used"),
        ("from mrid.other import used\ndef main(): used()", "if 1:\n from library import used"),
    ],
)
def test_every_way_of_using_a_definition_is_followed(tmp_path, monkeypatch, main, other):
    monkeypatch.setattr(code, "ROOTS", {"mrid": tmp_path})
    (tmp_path / "__init__.py").touch()
    (tmp_path / "first.py").write_text(main)
    seen = []
    for text in (other, other.replace("1", "2")):
        (tmp_path / "other.py").write_text(text)
        seen.append(Code(tmp_path, tmp_path / "memory.json").fingerprint(["mrid.first.main"]))
    assert seen[0] != seen[1]


@pytest.mark.parametrize(
    ("plugin", "edited", "text"),
    [
        ("from stages.mine import helper", "stages/mine.py", "helper = 1"),
        ("from lib.inner import helper", "lib/__init__.py", "import lib.inner\nlib.inner.helper = 1"),
        ("import lib.inner", "lib/inner.py", "if 1:\n import a\nelse:\n import b"),
    ],
)
def test_whatever_a_plugin_imports_from_the_project_counts_whole(tmp_path, plugin, edited, text):
    for name, content in {"plugins/own.py": plugin, "lib/inner.py": "helper = 0"}.items():
        write_text(tmp_path / name, content)
    seen = []
    for version in (text, text.replace("1", "0")):
        write_text(tmp_path / edited, version)
        seen.append(Code(tmp_path, tmp_path / "memory.json").fingerprint(["plugins.own"]))
    assert seen[0] != seen[1]


def test_the_share_of_the_learning_rate_that_a_child_takes_is_tracked(tmp_path, monkeypatch):
    init(tmp_path, "smoke", assignments=[f"model.start_from={FORMAT_2}/bundles/states"])
    before = fingerprints(tmp_path)
    monkeypatch.setattr(start_from, "LEARNING_RATE_SHARE", 0.5)
    assert {"train_encoder", "stage2", "stage4"} <= (found := changed(before, fingerprints(tmp_path)))
    assert "pack_images" not in found


def test_weights_that_a_new_cache_lacks_are_fetched_and_rerun_nothing(tmp_path, monkeypatch):
    init(project := tmp_path / "project", "smoke", assignments=["model.image_encoder=lab/encoder"])
    (weights := tmp_path / "first/models--lab--encoder/snapshots/abc/model.safetensors").parent.mkdir(parents=True)
    weights.touch()
    fetched, seen = [], []
    monkeypatch.setattr("mrid.model.image_encoder.check_image_encoder", lambda name, *_: fetched.append(name) or (1, 1))
    for cache in ("first", "second"):
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", tmp_path / cache)
        seen.append(fingerprints(project))
    assert fetched == ["lab/encoder"] and seen[0] == seen[1]


def test_a_decoder_with_no_owner_in_its_hub_id_is_fetched_too(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", tmp_path)
    monkeypatch.setitem(ARGUMENTS, "mine", {})
    chosen = (preset_params("smoke", {"model.decoder": name}) for name in ("gpt2", "mine"))
    assert [list(not_downloaded(params, Workspace(tmp_path))) for params in chosen] == [["gpt2"], []]
