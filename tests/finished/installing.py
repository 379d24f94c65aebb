"""An installed package, with no checkout in sight. Its dependencies are borrowed from this environment."""

import os
import subprocess
import sys
import sysconfig
import venv

from mrid.project.stages import STAGES
from mrid.workspace import TEMPLATE
from tests.projects import ENVIRONMENT, run, stages_run


def install(folder, package):
    """Returns a function that runs a command in the new environment."""
    venv.create(environment := folder / "environment", symlinks=True)
    next(environment.glob("lib/*/site-packages")).joinpath("borrowed.pth").write_text(sysconfig.get_path("purelib"))
    variables = ENVIRONMENT | {"PATH": f"{environment}/bin{os.pathsep}{ENVIRONMENT['PATH']}", "PYTHONPATH": ""}

    def run_installed(cwd, *command):
        done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    options = "--no-deps", "--ignore-installed", "--no-build-isolation", "--disable-pip-version-check"
    run_installed(folder, "python", "-m", "pip", "install", *options, package)
    assert run_installed(folder, "python", "-c", "import mrid; print(mrid.__file__)").startswith(str(environment))
    return run_installed


def install_wheel(folder):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=TEMPLATE, check=True)
    return install(folder, next(folder.glob("mrid-*.whl")))


def make_project(run_installed, folder):
    run_installed(folder, "mrid", "init", ".", "--preset", "smoke")
    assert stages_run(run_installed(folder, "dvc", "repro")) == list(STAGES)
    run(folder, "git add --all")
    run(folder, "git commit --message baseline")
    return folder
