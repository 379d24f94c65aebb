"""`python -m mrid.stage NAME`, as `dvc.yaml` runs it: finds the stage scripts, and hands over to their runner."""

import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path


def prefer_this_checkout() -> None:
    """A copy made by `dvc exp run --temp` must run its own code, not that of the checkout which is installed."""
    if Path("pipeline/mrid/stage.py").is_file():
        sys.path.insert(0, str(Path("pipeline").resolve()))
        del sys.modules["mrid"]


def import_stages() -> None:
    """By location, so that no folder of a project's that is also called `stages` can stand in for them."""
    from mrid.project.paths import TEMPLATE

    spec = spec_from_file_location("stages", TEMPLATE / "stages/__init__.py")
    assert spec is not None
    sys.modules["stages"] = module_from_spec(spec)


if __name__ == "__main__":
    prefer_this_checkout()
    import_stages()
    import_module("stages.__main__").main()
