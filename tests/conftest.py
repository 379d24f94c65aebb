import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

# Commands run in forks of this process, which a pool of PyTorch's threads would not survive.
os.environ["OMP_NUM_THREADS"] = "1"
# PyTorch and transformers make millions of lasting objects, which Python would search again and again.
gc.set_threshold(100_000)

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """The other tests expect the CPU's numbers, and fork, after which CUDA cannot start."""
    if not all("test_cuda.py" in chosen for chosen in config.args):
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session")
def real_data():
    """The folder of openly licensed films and reports, which may not be redistributed with this project."""
    folder = Path(os.environ.get("MRID_SHARED", Path(__file__).parents[2] / "shared")) / "data"
    if not folder.is_dir():
        pytest.skip("needs real films and reports: set MRID_SHARED to the folder that holds data/")
    return folder


@pytest.fixture
def no_heat_maps(monkeypatch):
    """They would take most of a small run's time."""
    monkeypatch.setattr("mrid.inference.explanation.explain_pair", lambda *_: None)
    monkeypatch.setattr("mrid.inference.figure.save_figure", lambda *_: None)
