"""Running a project as a user would, with a clock and a gauge of memory beside it."""

import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from mrid.files import read_json
from mrid.workspace import Workspace

ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
REAL_DATA = Path(os.environ.get("MRID_SHARED", Path(__file__).parents[2] / "shared")) / "data"


@contextmanager
def finished_project(*options: str) -> Iterator[tuple[Path, dict[str, float]]]:
    """`mrid init` with these options and `dvc repro`, in a temporary folder, and what the run cost."""
    with tempfile.TemporaryDirectory() as folder:
        timed(Path(folder), "mrid", "init", ".", *options)
        seconds, gigabytes = watch_stages(Path(folder))
        yield Path(folder), {"seconds": sum(seconds.values()), "peak_gigabytes": max(gigabytes.values())}


def metrics(project: Path) -> dict:
    return read_json(project / Workspace.metrics)


def watch_stages(project: Path, *stages: str) -> tuple[dict[str, float], dict[str, float]]:
    """Each stage's seconds, DVC's hashing included, and the most memory that DVC and its children held in it."""
    starts: dict[str, float] = {"": time.perf_counter()}
    gigabytes: dict[str, float] = {}
    command = ["dvc", "repro", *stages]
    with psutil.Popen(command, cwd=project, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True) as dvc:

        def note_starts() -> None:
            for line in dvc.stdout:
                if found := re.match(r"Running stage '(\w+)'", line):
                    starts[found[1]] = time.perf_counter()

        reader = threading.Thread(target=note_starts)
        reader.start()
        while reader.is_alive():
            with suppress(psutil.NoSuchProcess):
                stage, held = list(starts)[-1], sum(one.memory_info().rss for one in (dvc, *dvc.children(True)))
                gigabytes[stage] = max(gigabytes.get(stage, 0), held / 1e9)
            reader.join(0.2)
    if dvc.returncode:
        raise subprocess.CalledProcessError(dvc.returncode, command)
    ends = [*list(starts.values())[1:], time.perf_counter()]
    return {stage: end - start for (stage, start), end in zip(starts.items(), ends, strict=True)}, gigabytes


def timed(folder: Path, *command: str) -> float:
    started = time.perf_counter()
    subprocess.run(command, cwd=folder, env=ENVIRONMENT, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started
