"""`runtime.trackers`. Each has a process of its own that follows the curve's file, so none can stop or change training.

That process is given the run's name and numbers, and nothing else.
"""

import json
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from secrets import token_hex
from typing import Any

from mrid.console import say
from mrid.errors import MridError
from mrid.files import read_json, write_json
from mrid.params.loading import flatten
from mrid.params.schema import Params
from mrid.workspace import Workspace

# Started by its path, so that it is this checkout's, and no part of a stage's fingerprint.
SENDER = Path(__file__).with_name("tracker_sender.py")
READY, FINISHED, STOPPED = "ready", "finished", "stopped"
# How long training waits for a tracker, once as a stage starts and once as it ends.
PATIENCE_SECONDS = 45


def require_installed(trackers: Sequence[str]) -> None:
    # A folder of logs with the library's name is found too, and has no origin.
    if missing := [name for name in trackers if not ((found := find_spec(name)) and found.origin)]:
        raise MridError(
            f"runtime.trackers names what is not installed. Run `pip install {' '.join(missing)}`, or change the list."
        )


def check_trackers(trackers: Sequence[str], workspace: Workspace) -> str:
    """Where each would send the curves, once it has answered. No run is made."""
    require_installed(trackers)
    problems = list[str]()
    with _sending(trackers, None, workspace, problems.append) as places:
        pass
    if problems:
        raise MridError("\n".join([*problems, "Mend that, or change runtime.trackers."]))
    return "\n".join(f"{name}: {place}." for name, place in places.items())


@contextmanager
def tracking(stage: str, curve_file: Path, run_folder: Path, params: Params, workspace: Workspace) -> Iterator[None]:
    """Send the rows that the block writes to `curve_file`. Blocks with the same `run_folder` are one run."""
    if not (trackers := params.runtime.trackers):
        yield
        return
    require_installed(trackers)
    curve_file.unlink(missing_ok=True)  # it may be another run's
    run = _describe_run(stage, run_folder / "tracked.json", params) | {"curve": str(curve_file.resolve())}

    def warn(problem: str) -> None:
        say(f"Warning: {problem} Training does not depend on it, and {curve_file} has the whole curve.")

    with _sending(trackers, run, workspace, warn) as places:
        for name, place in places.items():
            say(f"{stage}: {name} has the run {run['name']}, in {place}.")
        yield


def _describe_run(stage: str, file: Path, params: Params) -> dict[str, Any]:
    """As it first started: a resume may be another DVC experiment, with other values for the other stages."""
    if not file.is_file():
        parts = os.environ.get("DVC_EXP_NAME"), stage, time.strftime("%m%d-%H%M"), token_hex(2)
        # A text may be a path or an address, and a plugin's arguments may be anything.
        values = flatten(params.model_dump(exclude={"plugins", "runtime"}))
        numbers = {key: value for key, value in values if isinstance(value, int | float)}
        write_json(file, {"name": re.sub(r"[^\w.-]", "-", "_".join(filter(None, parts))), "parameters": numbers})
    return read_json(file)


@contextmanager
def _sending(
    trackers: Sequence[str], run: dict[str, Any] | None, workspace: Workspace, complain: Callable[[str], None]
) -> Iterator[dict[str, str]]:
    """Where each of the trackers that have answered keeps its runs."""
    senders, last_word = [_Sender(name, run, workspace, complain) for name in dict.fromkeys(trackers)], STOPPED
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        yield {one.name: place for one in senders if (place := one.wait_for_answer(deadline))}
        last_word = FINISHED
    finally:
        for sender in senders:
            sender.tell(last_word)
        deadline = time.monotonic() + PATIENCE_SECONDS
        for sender in senders:
            sender.wait_for_end(deadline)


class _Sender:
    """This end of a tracker's process. It says `ready` and a place, or why it has failed."""

    def __init__(
        self, name: str, run: dict[str, Any] | None, workspace: Workspace, complain: Callable[[str], None]
    ) -> None:
        self.name, self._complain, self._place = name, complain, ""
        self._answered, self._is_given_up = threading.Event(), False
        job = {"tracker": name, "folder": str(workspace.state("trackers") / name), "run": run}
        self._process = subprocess.Popen(
            [sys.executable, "-P", SENDER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            cwd=workspace.project,
            start_new_session=True,  # so that after Ctrl-C it can still close the run
        )
        self.tell(json.dumps(job))
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def tell(self, line: str) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError, ValueError):  # It has gone, and the listener says why.
            self._process.stdin.write(f"{line}\n".encode())

    def wait_for_answer(self, deadline: float) -> str:
        if not self._answered.wait(deadline - time.monotonic()):
            self._complain(f"{self.name} has not answered in {PATIENCE_SECONDS} s.")
        return self._place

    def wait_for_end(self, deadline: float) -> None:
        if self._answered.is_set():
            self._listener.join(deadline - time.monotonic())
        if self._process.poll() is None:
            self._is_given_up = True
            self._process.kill()
            self._complain(f"{self.name} hangs, and was stopped.")
        self._listener.join()

    def _listen(self) -> None:
        cause = ""
        with self._process as process:
            for line in map(bytes.decode, process.stdout or ()):
                word, _, rest = line.strip().partition(" ")
                if word == READY:
                    self._place = rest
                    self._answered.set()
                else:
                    cause = rest
        if process.returncode and not self._is_given_up:
            self._complain(f"{self.name} failed: {cause.rstrip('.') or f'it ended with status {process.returncode}'}.")
        self._answered.set()
