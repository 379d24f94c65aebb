"""What DVC uploads. Each output is a stand-in that holds its own path."""

import re
import subprocess
from pathlib import Path

import pytest

from mrid.cli.project import init
from mrid.errors import MridError
from mrid.params.declared import OUTPUTS, listed_files, read_stages
from mrid.project.upgrade.pipeline import require_current
from mrid.project.upgrade.project import upgrade
from mrid.workspace import TEMPLATE, Workspace
from tests.projects import run

STAGES = read_stages(TEMPLATE / Workspace.pipeline)
ENTRIES = {path: entry for stage in STAGES.values() for path, entry in listed_files(stage, *OUTPUTS).items()}
STORED = {path for path, entry in ENTRIES.items() if "cache" not in str(entry)}
MODELS = {path for path in STORED if path.startswith("models/")}


@pytest.fixture
def project(tmp_path, monkeypatch):
    init(tmp_path / "project", preset="smoke")
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


def test_every_stored_output_but_the_models_is_held_back():
    assert {path for path in STORED if ENTRIES[path] != {path: {"push": False}}} == MODELS


def test_an_upgraded_project_pushes_only_models_until_the_team_takes_the_documented_step(project, tmp_path):
    Workspace.pipeline.write_text(Workspace.pipeline.read_text().replace(": {push: false}", ""))
    needed = {path for stage in STAGES.values() for path in listed_files(stage, "deps")}
    for output in ENTRIES:
        inner = [path for path in needed if path.startswith(f"{output}/")]
        for file in map(Path, inner or [output if Path(output).suffix else f"{output}/part"]):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"<{output}>")
    Workspace.inherited.write_text('{"inherited": {}}')
    run(project, "dvc commit --force")

    def pushed(folder):
        return set(re.findall("<(.+?)>", "".join(file.read_text() for file in folder.rglob("*") if file.is_file())))

    with pytest.raises(MridError, match=r"lets `dvc push` upload .* `mrid upgrade`"):
        require_current(Workspace(project))
    assert "now send only models" in " ".join(upgrade())
    assert read_stages(Workspace.pipeline) == STAGES
    run(project, f"dvc remote add --default storage {tmp_path}/storage")
    run(project, "dvc push --run-cache")
    assert pushed(tmp_path / "storage") == MODELS and (tmp_path / "storage/runs").is_dir()

    run(project, "git add --all")
    run(project, "git -c user.name=Test -c user.email=test@example.org commit --message models")
    run(project, f"git clone . {tmp_path}/clone")
    run(tmp_path / "clone", "dvc pull --allow-missing")
    assert {path for path in STORED if (tmp_path / "clone" / path).exists()} == MODELS

    run(project, f"dvc remote add team {tmp_path}/team")
    [step] = re.findall(r"^perl .*", (TEMPLATE / "docs/training.md").read_text(), re.MULTILINE)
    subprocess.run(step, shell=True, check=True)
    assert upgrade() == []
    run(project, "dvc push")
    assert (pushed(tmp_path / "storage"), pushed(tmp_path / "team")) == (MODELS, STORED - MODELS)


@pytest.mark.parametrize("level", ["--project", "--local"])
def test_an_upgrade_turns_automatic_pushes_off(project, level):
    run(project, f"dvc config {level} exp.auto_push true")
    assert "Set exp.auto_push to false" in " ".join(upgrade())
    assert run(project, "dvc config exp.auto_push").strip() == "false" and upgrade() == []
