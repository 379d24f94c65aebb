"""Starting a stage on other machines or processes. A parameter in `dvc.yaml`'s `cmd` would rerun it."""

import logging
import os
import shlex
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from mrid.errors import MridError, QuietInterrupt
from mrid.files import write_text
from mrid.params.schema import RuntimeParams
from mrid.process import available_cores
from mrid.project.stages import Stage
from mrid.workspace import Workspace

RENDEZVOUS_PORT = 29400


def is_worker() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ


@contextmanager
def as_worker() -> Iterator[None]:
    """torchrun puts workers in sessions of their own, where a SIGKILL of the run would not reach them."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    def interrupt_quietly(*_: object) -> None:
        raise QuietInterrupt

    threading.Thread(target=watch, daemon=True).start()
    signal.signal(signal.SIGINT, interrupt_quietly)
    yield
    from mrid.distributed import destroy_distributed

    destroy_distributed()


def launch(stage: Stage, runtime: RuntimeParams, workspace: Workspace, handed: str | None) -> bool:
    """Have other processes run the stage, and wait for them. False if it falls to this one.

    A command that `runtime.launcher` started is `handed` the rendezvous or, if one machine is enough, a ticket.
    """
    if not stage.needs_device:
        return False
    is_distributed, tickets = stage.runs_on == "every device", workspace.state("launch")
    on_every_machine = is_distributed and runtime.machines > 1
    if runtime.launcher and not handed:
        if on_every_machine:
            _run_launcher(runtime.launcher, stage.name, runtime.rendezvous or f"{socket.getfqdn()}:{RENDEZVOUS_PORT}")
        else:
            _run_on_one_machine(runtime.launcher, stage.name, tickets / uuid4().hex)
        return True
    if handed and not on_every_machine and not _take(tickets / Path(handed).name):
        return True
    if is_distributed and runtime.processes * runtime.machines > 1:
        _start_workers(stage.name, runtime, handed if on_every_machine else None)
        return True
    return False


def _run_launcher(launcher: str, stage: str, handed: str) -> None:
    try:
        subprocess.run([*shlex.split(launcher), sys.executable, "-m", "mrid.stage", stage, handed], check=True)
    except FileNotFoundError as error:
        raise MridError(f"runtime.launcher starts with {error.filename}, which is not installed.") from None
    except subprocess.CalledProcessError:
        raise MridError(f"{stage} failed under runtime.launcher. The cause is printed above.") from None


def _run_on_one_machine(launcher: str, stage: str, ticket: Path) -> None:
    """The launcher starts the command on each machine. The first to take the ticket, a file, runs the stage."""
    write_text(ticket, stage)
    try:
        _run_launcher(launcher, stage, ticket.name)
    finally:
        unused = _take(ticket)
    if unused:
        raise MridError(
            f"runtime.launcher ended without running {stage}. It must wait for the command, as srun does and "
            "sbatch does not, and every machine must see the project at the same path."
        )


def _take(ticket: Path) -> bool:
    try:
        ticket.unlink()
    except FileNotFoundError:
        return False
    return True


def _start_workers(stage: str, runtime: RuntimeParams, rendezvous: str | None) -> None:
    from torch.distributed import run
    from torch.distributed.elastic.multiprocessing.api import SignalException
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    from mrid.devices import choose_device

    choose_device(runtime.device, runtime.processes)
    os.environ.setdefault("OMP_NUM_THREADS", str(max(available_cores() // runtime.processes, 1)))
    meeting = ["--standalone", "--local-addr=127.0.0.1"]
    if rendezvous:
        meeting = [f"--nnodes={runtime.machines}", "--rdzv-backend=c10d", f"--rdzv-endpoint={rendezvous}"]
    logging.disable(logging.WARNING)  # torchrun warns of each worker that it stops
    try:
        run.main([*meeting, f"--nproc-per-node={runtime.processes}", "-m", "mrid.stage", stage])
    except ChildFailedError:
        raise MridError(f"One of {stage}'s processes failed. The cause is printed above.") from None
    except SignalException as error:
        if error.sigval == signal.SIGINT:
            raise KeyboardInterrupt from None
        raise
    finally:
        logging.disable(logging.NOTSET)
