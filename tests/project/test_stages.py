"""The table of stages, their scripts and `dvc.yaml` agree, and `dvc.yaml` lists whatever a stage reads."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from mrid.cli.project import init
from mrid.params.declared import OUTPUTS, listed_files, listed_keys, read_stages
from mrid.params.loading import flatten
from mrid.params.schema import CONNECTION_KEYS, Block, Params
from mrid.project import runner
from mrid.project.stages import STAGES
from mrid.training.curriculum import SINGLE_IMAGE
from mrid.training.start_from import with_parent
from mrid.workspace import TEMPLATE, Workspace
from tests.cohorts import cohort_rows, quick_params, write_cohort
from tests.projects import run

DECLARED = read_stages(TEMPLATE / Workspace.pipeline)
# What a stage may read unlisted, since it reaches it through a listed input, or cannot change its outputs.
THROUGH_AN_INPUT = {
    "pack_images": {"model.start_from"},  # only how the parent's films were prepared, which is in the fingerprint
    "published_cohorts": {"model.start_from"},
    "build_timeline": {"model.start_from"},  # only to refuse
    "stage0": {"model.start_from", *(f"model.{key}" for key in SINGLE_IMAGE)},  # A parent turns it off; it sets those.
}
FOR_SNAPSHOTS = {"generate"}  # of a stage that trains, which are none of its outputs
RUNTIME = ("runtime.", *(f"reversal.{key}" for key in CONNECTION_KEYS))
opened = []
sys.addaudithook(lambda event, arguments: event == "open" and opened and opened[-1].append(arguments))


def test_each_stage_has_its_row_its_script_and_its_entry():
    assert list(STAGES) == list(DECLARED)
    assert sorted(STAGES) == sorted(script.stem for script in (TEMPLATE / "stages").glob("*.py"))
    for name, entry in DECLARED.items():
        assert entry["cmd"] == f"python -m mrid.stage {name}"
        assert entry.get("always_changed", False) == STAGES[name].always_runs
        assert STAGES[name].always_runs or f"data/code/{name}" in entry["deps"]


def test_the_table_and_the_runner_load_no_heavy_library():
    code = "import sys, mrid.project.runner; print(*{'torch', 'pandas', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_no_source_file_patches_code_or_changes_the_working_folder():
    sources = [*(TEMPLATE / "pipeline").rglob("*.py"), *(TEMPLATE / "stages").glob("*.py")]
    assert [file.name for file in sources if re.search(r"unittest|\bchdir\b", file.read_text())] == []


class Recording(Workspace):
    """Notes each output whose place is asked for, since a library may open a file where Python does not see it."""

    def __getattribute__(self, name):
        if isinstance(value := super().__getattribute__(name), Path) and opened:
            self.asked.add(value)
        return value


@contextmanager
def recording(workspace, params):
    """The files under the workspace that the block reads, and the keys of `params`."""
    files, keys, workspace.asked = set(), set(), set()
    prefixes = {id(params): "", **{id(block): f"{name}." for name, block in params if isinstance(block, Block)}}

    def get(block, name, plain=object.__getattribute__):
        if id(block) in prefixes and name in type(block).model_fields:
            keys.add(prefixes[id(block)] + name)
        return plain(block, name)

    def dump(block, plain=Block.model_dump, **options):
        values = plain(block, **options)
        keys.update(key for key, _ in flatten(values, prefixes[id(block)])) if id(block) in prefixes else None
        return values

    def copy(block, plain=Block.model_copy, **options):
        """A copy's reads are its original's, but for the values that were replaced in it."""
        made = plain(block, **options)
        if id(block) in prefixes:
            kept.append(made)
            prefixes[id(made)] = prefixes[id(block)]
        return made

    kept = []
    with pytest.MonkeyPatch.context() as patched:
        for name, method in {"__getattribute__": get, "model_dump": dump, "model_copy": copy}.items():
            patched.setattr(Block, name, method, raising=False)
        opened.append([])
        try:
            yield files, keys
        finally:
            events = opened.pop()
    read = {Path(os.fsdecode(path)) for path, _, flags in events if not isinstance(path, int) and not flags & 3}
    # A folder that was only asked for stands for the files that were read in it.
    leaves = {path for path in workspace.asked if not any(path in other.parents for other in read | workspace.asked)}
    inside = (path.absolute() for path in read | leaves if path.absolute().is_relative_to(workspace.root))
    files.update(path.relative_to(workspace.root) for path in inside)
    keys -= {name for name in Params.model_fields if name != "seed"}


def unlisted(name, files, keys):
    entry = DECLARED[name]
    places = [*map(Path, listed_files(entry, "deps", *OUTPUTS)), Path(".mrid")]
    # Raw data is stamped by `source`. The others are listings that a refusal writes, or say what to resume.
    places += [Workspace.phantom, Workspace.trained_on, Workspace.pipeline]
    files = {file for file in files if not any(file.is_relative_to(one) or one.is_relative_to(file) for one in places)}
    listed = (
        listed_keys(entry)
        | THROUGH_AN_INPUT.get(name, set())
        | (FOR_SNAPSHOTS if "train" in entry.get("params", ()) else set())
    )
    keys = {key for key in keys if not {key, key.partition(".")[0]} & listed and not key.startswith(RUNTIME)}
    return {*map(str, files), *keys}


def unlisted_reads(folder, params):
    workspace, found = Recording(folder), {}
    params = with_parent(params, workspace)
    for name, stage in list(STAGES.items())[1:]:
        with recording(workspace, params) as read:
            runner.run(stage, params, workspace)
        if not stage.always_runs and (missing := unlisted(name, *read)):
            found[name] = missing
    return found


@pytest.mark.usefixtures("no_heat_maps")
def test_dvc_yaml_lists_whatever_each_stage_reads(tmp_path):
    """With every addition on, and then with the other way of each choice, on a child of that model."""
    everything = {f"model.{key}": True for key in ("intervals", "prior_report", "indication")}
    everything |= {"findings.state_tokens": True, "features.cache": False, "stage0.epochs": 1, "stage0.max_steps": 1}
    both = {"finetune.max_steps": 1, "evaluate.resamples": 10}
    first, second = (write_cohort(tmp_path / name, cohort_rows(name, ["edema"])) for name in "ab")
    assert unlisted_reads(tmp_path / "parent", quick_params(first, both | everything)) == {}
    parent = shutil.copytree(tmp_path / "parent/models/final", tmp_path / "model")
    assert unlisted_reads(tmp_path / "child", quick_params(second, both | {"model.start_from": str(parent)})) == {}


def test_an_unlisted_file_or_key_would_be_noticed(tmp_path):
    workspace, params = Recording(tmp_path), quick_params("phantom")
    (tmp_path / "notes.txt").touch()
    with recording(workspace, params) as read:
        (tmp_path / "notes.txt").read_text(), workspace.timeline.exists(), workspace.pairs.exists()
        params.seed, params.train.warmup, params.model_dump(include={"generate": {"beams"}}), params.runtime.device
    assert unlisted("masking_table", *read) == {
        *("notes.txt", "data/timeline.parquet"),
        *("seed", "train.warmup", "generate.beams"),
    }


def test_a_project_has_no_stage_scripts_and_a_folder_of_that_name_shadows_nothing(tmp_path):
    init(tmp_path, "smoke")
    (tmp_path / "stages").mkdir()
    for name in ("__init__.py", "code.py"):
        (tmp_path / "stages" / name).write_text("raise SystemExit('shadowed')")
    run(tmp_path, "python -m mrid.stage require_gpu", afresh=True)
    assert "<stages>.require_gpu" in (tmp_path / Workspace.code / "require_gpu").read_text()


@pytest.mark.parametrize("start", ["from mrid.cli.app import main", "runpy.run_module('mrid.stage', {}, '__main__')"])
def test_windows_is_told_at_once_that_it_is_not_supported(start):
    code = f"import runpy, sys; sys.platform = 'win32'; {start}"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1 and "Linux and macOS, and not on Windows" in line


def test_a_new_stage_in_a_copy_of_the_checkout_is_its_script_its_row_and_its_entry(tmp_path):
    for name in ("pipeline", "stages"):
        shutil.copytree(TEMPLATE / name, tmp_path / name)
    shutil.copy(TEMPLATE / Workspace.params, tmp_path)
    (tmp_path / "pipeline/mrid/mine.py").write_text("WHOSE = 'the copy'")
    (tmp_path / "stages/mine.py").write_text("from mrid.mine import WHOSE\ndef main(params, workspace): print(WHOSE)")
    table = tmp_path / "pipeline/mrid/project/stages.py"
    table.write_text(table.read_text().replace('Stage("parse_reports"),', 'Stage("parse_reports"), Stage("mine"),'))
    entry = "  mine: {cmd: python -m mrid.stage mine, deps: [data/code/mine]}\n"
    (tmp_path / "dvc.yaml").write_text((TEMPLATE / Workspace.pipeline).read_text() + entry)
    assert run(tmp_path, "python -m mrid.stage mine", afresh=True) == "the copy\n"
    assert "mrid.mine" in (tmp_path / Workspace.code / "mine").read_text()
