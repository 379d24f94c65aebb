"""Finding the checkpoint that `mrid snapshot` should take, among those of a project and its temporary copies."""

from pathlib import Path

from filelock import Timeout

from mrid.errors import MridError
from mrid.files import lock_of
from mrid.project import paths
from mrid.project.resume import FINISHED, STARTED


def latest_checkpoint(run: str | None = None) -> Path:
    """Of the run that is training or, if none is, of the last that was. `run` is the start of a run's name."""
    folders = [marker.parent for marker in paths.state_folder("resume").glob(f"*/{STARTED}")]
    if not folders:
        raise MridError(
            "There is nothing to snapshot: no stage is training, and none was stopped. "
            f"Start one with `dvc repro`. A finished stage's model is in {paths.MODELS}."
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
            f"Its curve is in {paths.CURVES}. Try again once stage1 has started."
        )
    if checkpoint := _newest(folder, "*.pt")[1]:
        return checkpoint
    if (folder / FINISHED).exists():
        raise MridError(f"There is nothing to snapshot: {stage} took no steps. Its model is in {paths.MODELS}.")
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
