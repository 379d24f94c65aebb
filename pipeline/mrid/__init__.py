"""MRID: compare a chest X-ray with the previous one and report what changed."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

# Every command and stage passes through here first. Windows lacks os.preadv and process groups.
if sys.platform == "win32":
    sys.exit("Error: mrid runs on Linux and macOS, and not on Windows. Install it in the Windows Subsystem for Linux.")

if TYPE_CHECKING:
    from mrid.errors import MridError
    from mrid.evaluation.api import label, score
    from mrid.inference.api import Model, load
    from mrid.inference.cautions import MridWarning
    from mrid.inference.explanation import Explanation
    from mrid.inference.figure import save_figure
    from mrid.inference.prediction import Prediction
    from mrid.inference.priors import Prior
    from mrid.plugins import Plugin, use_plugin
    from mrid.project.evaluate import evaluate
    from mrid.project.runner import run_stage

__all__ = [
    "Explanation",
    "Model",
    "MridError",
    "MridWarning",
    "Plugin",
    "Prediction",
    "Prior",
    "evaluate",
    "label",
    "load",
    "run_stage",
    "save_figure",
    "score",
    "use_plugin",
]

_HOMES = {
    "Explanation": "inference.explanation",
    "Model": "inference.api",
    "MridError": "errors",
    "MridWarning": "inference.cautions",
    "Plugin": "plugins",
    "Prediction": "inference.prediction",
    "Prior": "inference.priors",
    "evaluate": "project.evaluate",
    "label": "evaluation.api",
    "load": "inference.api",
    "run_stage": "project.runner",
    "save_figure": "inference.figure",
    "score": "evaluation.api",
    "use_plugin": "plugins",
}


def __getattr__(name: str) -> Any:
    """Import on first use: PyTorch takes seconds, and most commands never need it."""
    if name not in _HOMES:
        raise AttributeError(f"module 'mrid' has no attribute '{name}'")
    from mrid.imports import importing

    with importing():
        return getattr(import_module(f"mrid.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
