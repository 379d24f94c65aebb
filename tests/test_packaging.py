"""An installed package, with no checkout in sight. Its dependencies are borrowed from this environment."""

import json
import os
import subprocess
import sysconfig
import venv

import pytest

from mrid.workspace import TEMPLATE
from tests.projects import ENVIRONMENT
from tests.use import write_pair

pytestmark = pytest.mark.xdist_group("packaging")


def install(folder, source):
    """Returns a function that runs a command in the new environment."""
    venv.create(environment := folder / "environment", symlinks=True)
    next(environment.glob("lib/*/site-packages")).joinpath("borrowed.pth").write_text(sysconfig.get_path("purelib"))
    variables = ENVIRONMENT | {"PATH": f"{environment}/bin{os.pathsep}{ENVIRONMENT['PATH']}", "PYTHONPATH": ""}

    def run(cwd, *command):
        done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    package = f"git+{TEMPLATE.as_uri()}"
    if source == "wheel":
        run(TEMPLATE, "python", "-m", "hatchling", "build", "--target=wheel", f"--directory={folder}")
        package = next(folder.glob("mrid-*.whl"))
    options = "--no-deps", "--ignore-installed", "--no-build-isolation", "--disable-pip-version-check"
    run(folder, "python", "-m", "pip", "install", *options, package)
    assert run(folder, "python", "-c", "import mrid; print(mrid.__file__)").startswith(str(environment))
    return run


def assert_predicts(run, folder):
    current, prior = write_pair(folder)
    predicted = json.loads(run(folder, "mrid", "predict", current, "--prior", prior, "--json", "--allow-unfamiliar"))
    assert sum(predicted["progression"]["edema"].values()) == pytest.approx(1, abs=1e-3)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return install(tmp_path_factory.mktemp("wheel"), "wheel")


def test_an_installed_wheel_makes_a_project_runs_stages_under_dvc_and_predicts(wheel, tmp_path):
    wheel(tmp_path, "mrid", "init", ".", "--preset", "smoke", "--set", "phantom.patients=3")
    wheel(tmp_path, "dvc", "repro", "phantom")
    assert len(list(tmp_path.glob("data/phantom/**/*.jpg"))) == 21
    assert_predicts(wheel, tmp_path)  # with the model that comes with it


def test_its_check_takes_steps_of_every_stage_and_leaves_the_project_as_it_was(wheel, tmp_path):
    changes = "stage0.epochs=1", "stage0.max_steps=5", "findings.state_tokens=true", "model.max_tokens=12"
    wheel(tmp_path, "mrid", "init", ".", "--preset", "smoke", *(f"--set={change}" for change in changes))
    before, output = set(tmp_path.glob("*")), wheel(tmp_path, "mrid", "check")
    rows = {line.split()[0]: line for line in output.splitlines() if line}
    steps = {"stage0": 5, "train_encoder": 4, "stage1": 4, "stage2": 4, "stage3": 4, "stage4": 12, "finetune": 2}
    assert output.count("ok ") == 11 and all(f"+ {count} steps x" in rows[stage] for stage, count in steps.items())
    assert "reports x" in rows["generate"] and "GB" in rows["evaluate"] and "minutes" in rows["A"]
    assert set(tmp_path.glob("*")) == before | {tmp_path / ".mrid"} and not list(tmp_path.glob(".mrid/*/"))


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_runs_the_whole_pipeline_and_predicts(tmp_path, source):
    run, project = install(tmp_path, source), tmp_path / "project"
    run(tmp_path, "mrid", "init", project, "--preset", "smoke")
    run(project, "dvc", "repro")
    assert_predicts(run, project)
