"""Seconds and peak memory of the data stages, image packing aside, on a tree of MIMIC's size and on a tenth of it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

import pandas as pd

from benchmarks.mimic_tree import write_mimic_tree
from mrid.files import write_json
from mrid.images.store import IDS_NAME
from mrid.params.data import DataParams
from mrid.params.schema import Params
from mrid.project import paths
from mrid.sources.snapshot import load_image_files
from mrid.text.sentences import split_sentences

CHECKOUT = Path(__file__).resolve().parents[1]
TREE = "download"
# The tree has no Chest ImaGenome, so build_labels takes its slowest path: it labels every pair's report.
STAGES = ("source", "parse_reports", "build_pairs", "build_labels", "masking_table", "reverse")


def run() -> dict[str, float]:
    sizes = {"tenth": measure(0.1), "full": measure(1.0)}
    results = {f"data_{size}_{name}": value for size, figures in sizes.items() for name, value in figures.items()}
    return results | {"data_full_over_tenth_seconds": sizes["full"]["total_seconds"] / sizes["tenth"]["total_seconds"]}


def measure(share: float) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)
        write_mimic_tree(project / TREE, share)
        seconds, gigabytes = {}, {}
        for stage in STAGES:
            seconds[stage], gigabytes[stage] = _time_stage(stage, project)
            if stage == "source":  # Of the packed images, these stages read only the list of ids.
                write_json(project / paths.IMAGES / IDS_NAME, list(load_image_files(project / paths.SOURCE)))
        texts = pd.read_parquet(project / paths.REPORTS)["text"].dropna()
        sentences = [sentence for text in texts for sentence in split_sentences(text)]
        return {
            **{f"{stage}_seconds": value for stage, value in seconds.items()},
            "total_seconds": sum(seconds.values()),
            "peak_gigabytes": max(gigabytes.values()),
            "unchanged_source_seconds": _time_stage("source", project)[0],
            "sentences": len(sentences),
            "distinct_sentences": len(set(sentences)),
        }


def run_stage(stage: str) -> None:
    """Run one stage in this process, and print the process's peak memory in kilobytes."""
    import_module(f"stages.{stage}").main(Params(data=DataParams(path=TREE)))
    # Linux's getrusage would count the memory of the process that started this one.
    print(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def _time_stage(stage: str, project: Path) -> tuple[float, float]:
    command = [sys.executable, "-c", f"from benchmarks.data_stages import run_stage; run_stage({stage!r})"]
    environment = os.environ | {"PYTHONPATH": f"{CHECKOUT}{os.pathsep}{CHECKOUT / 'pipeline'}"}
    started = time.perf_counter()
    kilobytes = subprocess.run(command, cwd=project, env=environment, stdout=subprocess.PIPE, check=True).stdout
    return time.perf_counter() - started, int(kilobytes) * 1024 / 1e9


if __name__ == "__main__":
    print(json.dumps(run(), indent=2))
