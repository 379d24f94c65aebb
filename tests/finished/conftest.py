"""The tests in this folder share one finished project, which real DVC made."""

import shutil

import pytest

from mrid.project.stages import STAGES
from tests.projects import run, stages_run


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """Read it, and change only a copy."""
    folder = tmp_path_factory.mktemp("finished")
    run(folder, "mrid init . --preset smoke --set runtime.workers=1")
    assert stages_run(run(folder, "dvc repro")) == list(STAGES)
    run(folder, "git add --all")
    run(folder, "git commit --message baseline")
    return folder


@pytest.fixture
def project(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "project")
