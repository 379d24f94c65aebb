"""Running DVC experiments in temporary copies of the project, and reading what they committed."""

import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Lock
from typing import Any

from mrid.console import say
from mrid.errors import MridError
from mrid.process import available_cores
from mrid.workspace import Workspace

Overrides = Mapping[str, Any]


class Runner:
    """DVC stashes the workspace for a moment as it makes each copy. Nothing here stops it within that moment.

    So each DVC has a session of its own, which a kill of this process does not reach. It ends at its next output.
    """

    def __init__(self, jobs: int) -> None:
        self._jobs, self._copying = jobs, Lock()
        self._running: set[int] = set()
        self._environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        if jobs > 1:
            self._environment.setdefault("OMP_NUM_THREADS", str(max(available_cores() // jobs, 1)))

    def run(self, experiments: Mapping[str, Overrides], targets: Sequence[str]) -> None:
        """One that fails does not stop the others."""
        with ThreadPoolExecutor(self._jobs) as pool:
            try:
                list(pool.map(lambda name: self._run_one(name, experiments[name], targets), experiments))
            except BaseException:
                pool.shutdown(wait=False, cancel_futures=True)
                self._interrupt()
                raise
        finished = list_experiments()
        if failed := [name for name in experiments if name not in finished]:
            causes = "".join(f"\n  - {name}: {_cause(_log(name))} See {_log(name)}" for name in failed)
            raise MridError(f"These experiments did not finish. The same command continues them.{causes}")

    def _run_one(self, name: str, overrides: Overrides, targets: Sequence[str]) -> None:
        command = [sys.executable, "-m", "dvc", "exp", "run", "--temp", f"--name={name}", *targets]
        command += [f"--set-param=++{key}={json.dumps(value)}" for key, value in overrides.items()]
        _log(name).parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as copying, _log(name).open("w", buffering=1, encoding="utf-8") as log:
            copying.enter_context(self._copying)
            with subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                env=self._environment,
                start_new_session=True,
            ) as dvc:
                self._running.add(dvc.pid)
                for line in dvc.stdout or ():
                    log.write(line)
                    if stage := re.match(r"Running stage '(\w+)'", line):
                        copying.close()
                        say(f"{name}: {stage[1]}")
            self._running.discard(dvc.pid)

    def _interrupt(self) -> None:
        with self._copying:
            for group in list(self._running):
                with suppress(ProcessLookupError):
                    os.killpg(group, signal.SIGINT)


def list_experiments() -> dict[str, str]:
    """Each experiment's git reference by its name, whichever commit it started from."""
    references = _git("for-each-ref", "--sort=committerdate", "--format=%(refname)", "refs/exps/??/**").split()
    return {reference.rpartition("/")[2]: reference for reference in references}


def read_committed(reference: str, path: Path) -> str:
    return _git("show", f"{reference}:./{path.as_posix()}")


def forget(name: str) -> None:
    while reference := list_experiments().get(name):
        _git("update-ref", "-d", reference)


def _log(name: str) -> Path:
    return Workspace.here().state("ablations") / f"{name}.log"


def _cause(log: Path) -> str:
    errors = re.findall(r"^(?:Error|ERROR): (.*)", log.read_text(encoding="utf-8"), re.MULTILINE)
    return errors[0] if errors else "It was stopped."


def _git(*arguments: str) -> str:
    done = subprocess.run(["git", *arguments], capture_output=True, text=True)
    if done.returncode:
        raise MridError(f"git {arguments[0]} failed: {' '.join(done.stderr.split())}")
    return done.stdout
