"""Folders for unfinished training. DVC deletes a stage's outputs before it runs, so these lie apart from them."""

import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import Timeout
from pydantic_core import to_jsonable_python

from mrid.errors import MridError
from mrid.files import digest_contents, lock_of, locked, remembered_digests
from mrid.params.declared import WHOLE_FILE, listed_params, read_stages
from mrid.params.loading import value_of
from mrid.params.schema import Params
from mrid.workspace import TEMPLATE, Workspace

if TYPE_CHECKING:
    from mrid.distributed import DistributedContext

STARTED, FINISHED = "started", "finished"


def inputs_digest(stage: str, params: Params, workspace: Workspace) -> str:
    """Of everything that `dvc.yaml` says the stage depends on: data, code and parameters."""
    own = read_stages(workspace.pipeline) if workspace.pipeline.is_file() else {}
    declared = own.get(stage) or read_stages(TEMPLATE / Workspace.pipeline)[stage]
    values, deps = [], [workspace.root / name for name in declared["deps"]]
    for file, key in listed_params(declared):
        if file == Workspace.params and key != WHOLE_FILE:
            values.append(to_jsonable_python(value_of(params, key)))
        else:
            deps.append(workspace.root / file)
    # The packed images are many gigabytes, so each of their files is read only until it has been hashed once.
    images, notes = workspace.images, workspace.state("digests")
    packed = list(remembered_digests(images.resolve(), notes)) if images in deps else []
    others = digest_contents(dep for dep in deps if dep != images)
    return sha256(json.dumps([values, others, packed]).encode()).hexdigest()[:16]


@contextmanager
def resume_folder(
    stage: str, params: Params, workspace: Workspace, distributed: "DistributedContext"
) -> Iterator[Path]:
    """This run's folder, which no other run can enter until the block ends."""
    with ExitStack() as held:
        found = []
        if distributed.is_main_process:
            found = [workspace.state("resume") / f"{stage}-{inputs_digest(stage, params, workspace)}"]
            held.enter_context(locked(found[0], f"running {stage} on the same inputs"))
            (found[0] / STARTED).touch()
        (folder,) = distributed.gather_objects(found)
        yield folder
        if distributed.is_main_process:
            (folder / FINISHED).touch()


def forget_finished(workspace: Workspace, except_stage: str) -> None:
    """A finished stage keeps its checkpoint until another has run, by when DVC has recorded its outputs."""
    for marker in list(workspace.state("resume").glob(f"*/{FINISHED}")):
        if not marker.parent.name.startswith(f"{except_stage}-"):
            with suppress(Timeout), lock_of(marker.parent).acquire(blocking=False):
                shutil.rmtree(marker.parent, ignore_errors=True)


def latest_checkpoint(workspace: Workspace, run: str | None = None) -> Path:
    """Of the run that is training or, if none is, of the last that was. `run` is the start of a run's name."""
    folders = [marker.parent for marker in workspace.state("resume").glob(f"*/{STARTED}")]
    if not folders:
        raise MridError(
            "There is nothing to snapshot: no stage is training, and none was stopped. "
            f"Start one with `dvc repro`. A finished stage's model is in {workspace.models}."
        )
    if not (named := [folder for folder in folders if folder.name.startswith(run or "")]):
        raise MridError(f"No run is called {run}. Choose --run from: {_names(folders)}.")
    running = [folder for folder in named if _is_running(folder)]
    if len(running) > 1:
        raise MridError(f"Several stages are training. Choose one with --run: {_names(running)}.")
    folder = running[0] if running else max(named, key=lambda one: _newest(one, "*")[0])

    stage = folder.name.rpartition("-")[0]
    if stage == "train_encoder":
        raise MridError(
            "There is nothing to snapshot yet: the image encoder trains first, and cannot write reports by itself. "
            f"Its curve is in {workspace.curves}. Try again once stage1 has started."
        )
    if checkpoint := _newest(folder, "*.pt")[1]:
        return checkpoint
    if (folder / FINISHED).exists():
        raise MridError(f"There is nothing to snapshot: {stage} took no steps. Its model is in {workspace.models}.")
    advice = "Try again once it has taken a few steps." if running else "Run `dvc repro` to start it again."
    raise MridError(f"There is nothing to snapshot yet: {stage} has not written a checkpoint. {advice}")


def _is_running(folder: Path) -> bool:
    try:
        with lock_of(folder).acquire(blocking=False):
            return False
    except Timeout:
        return True


def _newest(folder: Path, pattern: str) -> tuple[float, Path | None]:
    """A file that is being written is hidden, and may vanish."""
    return max(((file.stat().st_mtime, file) for file in folder.glob(f"[!.]{pattern}")), default=(0.0, None))


def _names(folders: list[Path]) -> str:
    return ", ".join(sorted(folder.name for folder in folders))
