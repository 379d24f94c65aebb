from functools import partial

import pytest

from tests.sources.datasets import run_stages, write_mimic


@pytest.fixture
def mimic(tmp_path):
    return write_mimic(tmp_path / "home/download")


@pytest.fixture
def run(tmp_path):
    return partial(run_stages, tmp_path / "project")
