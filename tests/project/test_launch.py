"""Which process runs a stage. The launcher is mocked: it plays each machine's part in turn."""

import subprocess
import sys

import pytest

from mrid.errors import MridError
from mrid.project import launch
from mrid.project.stages import STAGES
from mrid.workspace import Workspace
from tests.settings import runtime_params


@pytest.fixture
def who_runs(tmp_path, monkeypatch):
    def follow(stage, tasks=None, **changes):
        runtime, ran = runtime_params(**{"launcher": "srun -K", "rendezvous": "node01:1"} | changes), []

        def srun(command, check):
            assert command[:-1] == ["srun", "-K", sys.executable, "-m", "mrid.stage", stage]
            for _ in range(runtime.machines if tasks is None else tasks):
                if not launch.launch(STAGES[stage], runtime, Workspace(tmp_path), command[-1]):
                    ran.append("node")

        monkeypatch.setattr(subprocess, "run", srun)
        monkeypatch.setattr(launch, "_start_workers", lambda *arguments: ran.append(f"workers at {arguments[-1]}"))
        if not launch.launch(STAGES[stage], runtime, Workspace(tmp_path), None):
            ran.append("here")
        return ran

    yield follow
    assert not list(tmp_path.glob(".mrid/launch/*"))


@pytest.mark.parametrize(
    ("stage", "changes", "expected"),
    [
        ("stage1", {"launcher": None}, ["here"]),
        ("stage1", {"launcher": None, "processes": 2}, ["workers at None"]),
        ("stage1", {}, ["node"]),
        ("stage1", {"tasks": 3}, ["node"]),
        ("stage1", {"processes": 2}, ["workers at None"]),
        ("stage1", {"machines": 2}, ["workers at node01:1"] * 2),
        ("train_encoder", {"machines": 2, "processes": 2}, ["node"]),
        ("evaluate", {}, ["node"]),
        ("pack_images", {"machines": 2}, ["here"]),
    ],
)
def test_a_launcher_gets_every_stage_that_needs_a_device_and_none_runs_twice(who_runs, stage, changes, expected):
    assert who_runs(stage, **changes) == expected


def test_a_launcher_that_does_not_run_the_command_is_named(who_runs):
    with pytest.raises(MridError, match="ended without running stage1"):
        who_runs("stage1", tasks=0)


@pytest.mark.parametrize(("launcher", "message"), [("no-such-srun -K", "not installed"), ("false", "printed above")])
def test_a_launcher_that_fails_is_named(tmp_path, launcher, message):
    with pytest.raises(MridError, match=message):
        launch.launch(STAGES["stage1"], runtime_params(launcher=launcher), Workspace(tmp_path), None)
