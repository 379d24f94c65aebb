"""`python -m benchmarks [NAME[:PART] ...]`: run each in its own process, print a table, and update the JSON file."""

import platform
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

from rich.console import Console
from rich.table import Table

from benchmarks.harness import DEVICE, hardware
from mrid.console import say
from mrid.files import read_json, write_json
from mrid.process import available_cores

RESULTS = Path("reports/benchmarks_cuda.json" if DEVICE.type == "cuda" else "reports/benchmarks.json")
NAMES = (
    "generation",
    "rg_step",
    "decoder",
    "training",
    "doors",
    "data_stages",
    "heat_maps",
    "phantom_record",
    "painted",
    "claims",
    "openi",
    "starter",
)


def main(names: list[str]) -> None:
    if unknown := {name.partition(":")[0] for name in names} - set(NAMES):
        sys.exit(f"Error: there is no benchmark {', '.join(sorted(unknown))}. Choose from {', '.join(NAMES)}.")
    table = Table("Benchmark", "Figure", "Value")
    for name, *parts in (one.split(":") for one in names or NAMES):
        say(f"Running {name}")
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            measured = process.submit(import_module(f"benchmarks.{name}").run, *parts).result()
        figures = {key: float(f"{value:.4g}") for key, value in measured.items()}
        if figures:
            _record(name, figures)
        for key, value in figures.items():
            table.add_row(name, key, f"{value:g}")
    Console().print(table)


def _record(name: str, figures: dict[str, float]) -> None:
    """Each benchmark keeps its own hardware, since one may be rerun on another machine."""
    results = read_json(RESULTS) if RESULTS.exists() else {"hardware": {}}
    results["hardware"][name] = f"{hardware()}, {available_cores()} cores, Python {platform.python_version()}"
    write_json(RESULTS, results | figures)


if __name__ == "__main__":
    main(sys.argv[1:])
