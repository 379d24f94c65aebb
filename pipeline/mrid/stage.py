"""`python -m mrid.stage NAME`, as `dvc.yaml` runs it. A launcher also hands it a rendezvous address or a ticket."""

import os
import signal
import sys
from pathlib import Path


def main(name: str, handed: str | None = None) -> None:
    from mrid.params.loading import load_params
    from mrid.project import launch
    from mrid.project.runner import find_stage, run_in_project
    from mrid.project.stages import REHEARSAL
    from mrid.training.start_from import with_parent
    from mrid.workspace import Workspace

    workspace = Workspace.here()
    stage = REHEARSAL if name == REHEARSAL.name else find_stage(name)
    params = load_params(workspace.params)
    if launch.is_worker():
        with launch.as_worker():
            run_in_project(stage, params, workspace)
    elif launch.launch(stage, params.runtime, workspace, handed):
        return
    elif stage is REHEARSAL:
        from mrid.project.check.rehearsal import rehearse_here

        rehearse_here(with_parent(params, workspace), workspace)
    else:
        run_in_project(stage, params, workspace)


def _prefer_this_checkout() -> None:
    """A copy made by `dvc exp run --temp` must run its own code, not that of the checkout which is installed."""
    if Path("pipeline/mrid/stage.py").is_file():
        sys.path.insert(0, str(Path("pipeline").resolve()))
        del sys.modules["mrid"]


def _tune_process() -> None:
    # Ctrl-C reaches a pool's processes too, and each would print a traceback.
    os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN))
    # The loader's thread is the only parallelism that tokenising needs, and worker processes are forked later.
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    # Large CPU tensors on huge pages: a step otherwise spends a tenth of its time in page faults.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


if __name__ == "__main__":
    _prefer_this_checkout()
    _tune_process()
    # Only now, like all of mrid, so that they are this checkout's.
    from mrid.errors import exit_on_error
    from mrid.imports import own_process
    from mrid.process import few_collections, keep_freed_memory, quick_exit

    own_process()
    keep_freed_memory()
    with quick_exit(), exit_on_error(), few_collections():
        main(*sys.argv[1:])
