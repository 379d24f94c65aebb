"""How long a user waits for each feature: at the command line, in Python, on the page, and under DVC.

Whatever takes an input is timed on a small one and on one ten times as large. `python -m benchmarks doors:page` runs
one of the `PARTS`. The model is the starter, which writes no free text, so the demo's is timed too if it is trained.
"""

import asyncio
import re
import resource
import shlex
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import aiohttp

import mrid
from benchmarks.door_inputs import SEED, SYSTEMS, write_cohort, write_export, write_pair, write_reports
from benchmarks.projects import ENVIRONMENT
from mrid.console import say
from mrid.workspace import Workspace

Figures = dict[str, float]

SCALES = {"": 1, "_10x": 10}
# The small inputs. Ten times the reports is about the usual test set of MIMIC-CXR.
PIXELS, STUDIES, REPORTS, DICOM_FILES, PHANTOM_PATIENTS = 1000**2, 25, 400, 200, 40
QUICK_ROUNDS = 3
DEMO = Workspace.final_model.absolute()
REPORT = "The left pleural effusion is larger. There is no pneumothorax."
# Drawn films are not quite like the starter's.
STARTER = "--model starter --allow-unfamiliar"

WITHOUT_SIZE = {
    "help": "--help",
    "label_one": f"label '{REPORT}'",
    "init": "init new --preset smoke",
    "score_with_meteor": f"score references.csv {SYSTEMS[0]}",
}
WITH_SIZE = {
    "predict_pair": f"predict current.jpg --prior prior.jpg {STARTER}",
    "explain": f"explain current.jpg --prior prior.jpg {STARTER}",
    "predict_manifest": f"predict cohort.csv --output predictions.csv {STARTER}",
    "timeline": f"timeline cohort.csv --output timelines {STARTER}",
    "timeline_of_one_patient": f"timeline one_patient.csv --output timeline {STARTER}",
    "evaluate": "evaluate cohort.csv --output evaluation --model starter --no-meteor",
    "label": "label references.csv",
    "score": f"score references.csv {SYSTEMS[0]} --no-meteor",
    "score_systems": f"score references.csv {' '.join(SYSTEMS)} --no-meteor --by site --per-study s.csv --latex s.tex",
    "manifest": "manifest dicom --reports reports.xlsx --key Accession --output manifest.csv",
    "init_with_data": "init project --preset smoke --data cohort.csv",
}
WITH_DEMO = {"predict_manifest_with_demo": f"predict cohort.csv --output demo.csv --allow-unfamiliar --model '{DEMO}'"}
# In order, in a project of the smoke preset.
IN_PROJECT = {"repro": "dvc repro", "repro_unchanged": "dvc repro"}
IN_SMALL_PROJECT = {
    "experiment": "dvc exp run --name other -S stage2.midm=0.25",
    "compare": "mrid compare other .",
    "check": "mrid check",
    "upgrade": "mrid upgrade",
    "use": "mrid use demo",
}


def run(*parts: str) -> Figures:
    if unknown := set(parts) - set(PARTS):
        sys.exit(f"Error: doors has no part {', '.join(sorted(unknown))}. Choose from {', '.join(PARTS)}.")
    figures: Figures = {}
    for part in parts or PARTS:
        with tempfile.TemporaryDirectory() as root:
            folders = {size: Path(root, f"x{scale}") for size, scale in SCALES.items()}
            for folder in folders.values():
                folder.mkdir()
            figures |= {f"doors_{part}_{key}": value for key, value in PARTS[part](folders)}
    large = {key.removesuffix("_10x_seconds"): value for key, value in figures.items() if key.endswith("_10x_seconds")}
    return figures | {f"{name}_10x_ratio": seconds / figures[f"{name}_seconds"] for name, seconds in large.items()}


def _commands(folders: dict[str, Path]) -> Iterator[tuple[str, float]]:
    _write_inputs(folders)
    if not DEMO.is_dir():
        say("Skipped the demo's model: `make repro` trains it.")
    for name, arguments in WITHOUT_SIZE.items():
        yield from _command(name, f"mrid {arguments}", folders[""])
    for size, folder in folders.items():
        write_export(folder, DICOM_FILES * SCALES[size])
        for name, arguments in (WITH_SIZE | (WITH_DEMO if DEMO.is_dir() else {})).items():
            yield from _command(name + size, f"mrid {arguments}", folder)


def _python(folders: dict[str, Path]) -> Iterator[tuple[str, float]]:
    """A first call has a new process, and so includes the imports. Later ones show the cost of the input alone."""
    _write_inputs(folders)
    for name, call in {"load": "load('starter')", "label": f"label([{REPORT!r}])"}.items():
        yield from _command(f"first_{name}", shlex.join(["python", "-c", f"import mrid; mrid.{call}"]), folders[""])
    warnings.simplefilter("ignore", mrid.MridWarning)
    load = partial(mrid.load, "starter", allow_unfamiliar=True)
    yield "load_seconds", _median_seconds(load)
    yield "label_one_seconds", _median_seconds(lambda: mrid.label([REPORT]))
    model, score = load(), partial(mrid.score, meteor=False)
    score([REPORT], [REPORT])
    for size, folder in folders.items():
        pair, references = (folder / "current.jpg", folder / "prior.jpg"), folder / "references.csv"
        yield f"predict{size}_seconds", _median_seconds(partial(model.predict, *pair))
        yield f"predict_manifest{size}_seconds", _seconds(partial(model.predict_manifest, folder / "cohort.csv"))
        yield f"label{size}_seconds", _seconds(partial(mrid.label, references))
        yield f"score{size}_seconds", _seconds(partial(score, references, folder / SYSTEMS[0]))


def _page(folders: dict[str, Path]) -> Iterator[tuple[str, float]]:
    started = time.perf_counter()
    with _serving() as (address, token):
        yield "start_seconds", time.perf_counter() - started
        for size, folder in folders.items():
            write_pair(folder, PIXELS * SCALES[size])
            for name, route in {"predict": "predict", "result": "page/result", "figure": "page/figure"}.items():
                post = partial(_post_pair, f"{address}/{route}?token={token}", folder)
                yield f"{name}{size}_seconds", _median_seconds(post)


def _dvc(folders: dict[str, Path]) -> Iterator[tuple[str, float]]:
    for size, folder in folders.items():
        phantom = f"--set phantom.patients={PHANTOM_PATIENTS * SCALES[size]} --set phantom.seed={SEED}"
        _run(f"mrid init . --preset smoke {phantom}", folder)
        for name, line in (IN_PROJECT | ({} if size else IN_SMALL_PROJECT)).items():
            yield from _command(name + size, line, folder)


PARTS = {"commands": _commands, "python": _python, "page": _page, "dvc": _dvc}


def _write_inputs(folders: dict[str, Path]) -> None:
    for size, folder in folders.items():
        write_pair(folder, PIXELS * SCALES[size])
        write_cohort(folder, STUDIES * SCALES[size])
        write_reports(folder, REPORTS * SCALES[size])


def _command(name: str, line: str, folder: Path) -> Iterator[tuple[str, float]]:
    before = _childrens_cpu_seconds()
    yield f"{name}_seconds", (seconds := _seconds(partial(_run, line, folder)))
    yield f"{name}_cpu_seconds", _childrens_cpu_seconds() - before
    say(f"{name}: {seconds:.1f} s")


def _run(line: str, folder: Path) -> None:
    done = subprocess.run(shlex.split(line), cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"`{line}` failed:\n{done.stdout}{done.stderr}")


def _childrens_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _median_seconds(work: Callable[[], object]) -> float:
    return statistics.median(_seconds(work) for _ in range(QUICK_ROUNDS))


@contextmanager
def _serving() -> Iterator[tuple[str, str]]:
    """The server's address and token."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        command = shlex.split(f"mrid serve {STARTER} --port {free.getsockname()[1]}")
    with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True) as server:
        try:
            said = next((line for line in server.stderr or () if line.startswith(("Open", "Error"))), "")
            if not (found := re.search(r"(http://\S+)/\?token=(\S+)", said)):
                raise RuntimeError(f"`mrid serve` did not start. {said}")
            yield found[1], found[2]
        finally:
            server.terminate()


def _post_pair(address: str, folder: Path) -> None:
    async def post() -> None:
        with (folder / "current.jpg").open("rb") as image, (folder / "prior.jpg").open("rb") as prior:
            films = {"image": image, "prior": prior}
            async with aiohttp.request("POST", address, data=films, raise_for_status=True) as response:
                await response.read()

    asyncio.run(post())
