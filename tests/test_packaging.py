"""An installed package, with no checkout in sight. Its dependencies are borrowed from this environment."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]


def test_help_imports_no_heavy_library():
    code = "import sys, mrid.cli.app; print(*{'torch', 'pandas', 'numpy', 'transformers', 'spacy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_makes_a_project_trains_and_predicts(tmp_path, source):
    environment, project = tmp_path / "environment", tmp_path / "project"
    path = {"PATH": os.pathsep.join([str(environment / "bin"), os.environ["PATH"]]), "PYTHONPATH": ""}

    def run(*command, cwd=tmp_path):
        return subprocess.check_output(command, cwd=cwd, env=os.environ | path, text=True)

    run(sys.executable, "-m", "venv", environment)
    next(environment.glob("lib/*/site-packages")).joinpath("borrowed.pth").write_text(sysconfig.get_path("purelib"))
    package = f"git+{CHECKOUT.as_uri()}"
    if source == "wheel":
        run("pip", "wheel", "--no-deps", CHECKOUT)
        package = next(tmp_path.glob("mrid-*.whl"))
    run("pip", "install", "--no-deps", "--ignore-installed", package)
    assert run("python", "-c", "import mrid; print(mrid.__file__)").startswith(str(environment))

    run("mrid", "init", project, "--preset", "smoke")
    run("python", "-m", "dvc", "repro", cwd=project)
    current, prior = sorted(project.glob("data/phantom/**/*.jpg"))[:2]
    predicted = json.loads(run("mrid", "predict", current, "--prior", prior, "--json", cwd=project))
    assert sum(predicted["progression"]["edema"].values()) == pytest.approx(1, abs=1e-3)
