"""Starting a stage on several processes. It happens here because a parameter in `dvc.yaml`'s `cmd` would rerun it."""

import os
import shlex
import socket
import subprocess
import sys
import threading
import time

from mrid.cores import available_cores
from mrid.errors import MridError
from mrid.params.runtime import RuntimeParams

DISTRIBUTED_STAGES = ("stage0", "stage1", "stage2", "stage3", "stage4", "finetune", "generate", "classify")
RENDEZVOUS_PORT = 29400


def is_worker() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ


def exit_with_parent() -> None:
    """torchrun puts workers in sessions of their own, where a SIGKILL of the run would not reach them."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def launch(stage: str, runtime: RuntimeParams, rendezvous: str | None) -> None:
    """Start this machine's workers or, with several machines and no `rendezvous` yet, this command on each."""
    if runtime.launcher and runtime.machines > 1 and not rendezvous:
        address = runtime.rendezvous or f"{socket.getfqdn()}:{RENDEZVOUS_PORT}"
        try:
            command = [sys.executable, "-m", "mrid.stage", stage, address]
            subprocess.run([*shlex.split(runtime.launcher), *command], check=True)
        except FileNotFoundError as error:
            raise MridError(f"runtime.launcher starts with {error.filename}, which is not installed.") from None
        except subprocess.CalledProcessError:
            raise MridError(f"{stage} failed on one of the machines. The cause is printed above.") from None
        return

    from torch.distributed import run
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    from mrid.devices import choose_device

    choose_device(runtime.device, runtime.processes)
    os.environ.setdefault("OMP_NUM_THREADS", str(max(available_cores() // runtime.processes, 1)))
    meeting = ["--standalone", "--local-addr=127.0.0.1"]
    if rendezvous:
        meeting = [f"--nnodes={runtime.machines}", "--rdzv-backend=c10d", f"--rdzv-endpoint={rendezvous}"]
    try:
        run.main([*meeting, f"--nproc-per-node={runtime.processes}", "-m", "mrid.stage", stage])
    except ChildFailedError:
        raise MridError(f"One of {stage}'s processes failed. The cause is printed above.") from None
