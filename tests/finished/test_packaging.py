import json
import subprocess
import sys

import pytest

from mrid.workspace import TEMPLATE
from tests.finished.installing import install, make_project

pytestmark = pytest.mark.xdist_group("finished")


def assert_predicts(run_installed, project):
    current, prior = sorted(project.glob("data/phantom/**/*.jpg"))[:2]
    predicted = json.loads(run_installed(project, "mrid", "predict", current, "--prior", prior, "--json"))
    assert sum(predicted["progression"]["edema"].values()) == pytest.approx(1, abs=1e-3)


def test_an_installed_wheel_makes_a_project_trains_and_predicts(installed, finished):
    assert_predicts(installed, finished)


@pytest.mark.slow
def test_so_does_a_package_from_a_git_url(tmp_path):
    (project := tmp_path / "project").mkdir()
    run_installed = install(tmp_path, f"git+{TEMPLATE.as_uri()}")
    assert_predicts(run_installed, make_project(run_installed, project))


def test_help_imports_no_heavy_library():
    code = "import sys, mrid.cli.app; print(*{'torch', 'pandas', 'numpy', 'transformers', 'spacy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
