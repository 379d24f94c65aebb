"""The tests in this folder share one finished project, which an installed wheel made under real DVC."""

import shutil

import pytest

from tests.finished.installing import install_wheel, make_project


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    return install_wheel(tmp_path_factory.mktemp("installed"))


@pytest.fixture(scope="session")
def finished(installed, tmp_path_factory):
    """Read it, and change only a copy."""
    return make_project(installed, tmp_path_factory.mktemp("finished"))


@pytest.fixture
def project(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "project")
