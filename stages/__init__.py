"""One short script per DVC stage. `dvc.yaml` runs each as `python -m stages NAME`."""

import sys
from importlib.util import find_spec
from pathlib import Path

# A copy made by `dvc exp run --temp` must run its own code, not that of the checkout which is installed.
if (_library := Path(__file__).resolve().parents[1] / "pipeline").is_dir():
    sys.path.insert(0, str(_library))

if not all(map(find_spec, ("mrid", "pydantic", "torch"))):
    sys.exit(f"Error: mrid is not installed for {sys.executable}. Run `source .venv/bin/activate` and try again.")
