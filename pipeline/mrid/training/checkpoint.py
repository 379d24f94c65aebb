"""A run's state on disk, replaced whole or not at all, and a bundle made from it.

The bundle that a stage starts with is kept beside its checkpoint, so a snapshot needs nothing else.
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import torch

from mrid.bundle.bundle import CARD, CONFIG, Bundle, part_of
from mrid.errors import MridError
from mrid.files import atomic_path

# The gap doubles from this up to the one asked for, so that there is soon something to snapshot.
FIRST_GAP_SECONDS = 10.0

START = "start"
SNAPSHOT = "snapshot"


class Checkpoint:
    """The caller sees to it that only one run, with the same data, parameters and code, is given `path`."""

    def __init__(self, path: Path, seconds_between: float) -> None:
        self.path = path
        self._seconds_between = seconds_between
        self._gap = min(FIRST_GAP_SECONDS, seconds_between)
        self._last_saved = time.monotonic()

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._last_saved >= self._gap

    def load(self) -> dict[str, Any] | None:
        if not self.path.exists():
            return None
        try:
            return torch.load(self.path, map_location="cpu", weights_only=True)
        except Exception as error:  # the zip reader and the unpickler share no base class
            raise MridError(f"The checkpoint {self.path} is damaged. Delete it to start this stage again.") from error

    def save(self, state: dict[str, Any]) -> None:
        try:
            with atomic_path(self.path) as partial, partial.open("wb") as file:
                torch.save(state, file)
        except (OSError, RuntimeError) as error:
            # PyTorch's writer fails again as it closes, which hides the cause.
            cause = error if isinstance(error, OSError) else error.__context__
            if not isinstance(cause, OSError):
                raise
            raise MridError(
                f"Cannot write a checkpoint in {self.path.parent}: {cause.strerror}. "
                "Make room and run again: training continues from the last good checkpoint."
            ) from error
        self._last_saved, self._gap = time.monotonic(), min(2 * self._gap, self._seconds_between)


class Moment(NamedTuple):
    stage: str
    step: int
    steps: int

    def __str__(self) -> str:
        return f"{self.stage} at step {self.step:,} of {self.steps:,}"


def keep_start(bundle: Bundle, folder: Path) -> None:
    """Call it before training. A resume finds the bundle there, and leaves it alone for those who are reading it."""
    if not (folder / START / CONFIG).is_file():
        bundle.save(folder / START)


def write_snapshot(checkpoint: Path, output: Path) -> Moment:
    """`output` appears whole or not at all. The trainer replaces its checkpoint whole, so reading needs no lock."""
    if (state := Checkpoint(checkpoint, 0).load()) is None:
        raise FileNotFoundError(checkpoint)
    moment, weights = Moment(state["name"], state["progress"]["step"], state["steps"]), state["task"]
    del state  # the optimizer's part is twice as large as the weights
    bundle = Bundle.load(checkpoint.with_name(START))
    bundle.network.load_state_dict(part_of(weights, "network."))
    bundle.decoder_weights = part_of(weights, "decoder.")
    objectives = part_of(weights, "objectives.")
    bundle.objective_weights = {name: objectives.get(name, one) for name, one in bundle.objective_weights.items()}
    bundle.record = bundle.record.extended({}, {SNAPSHOT: moment._asdict()})

    with TemporaryDirectory(dir=output.parent, prefix=f".{output.name}.") as scratch:
        if trained := part_of(weights, "image_encoder."):  # by stage 0
            encoder = bundle.load_image_encoder()
            encoder.load_state_dict(trained)
            bundle.image_encoder_folder = Path(scratch, "encoder")
            encoder.save(bundle.image_encoder_folder)
        bundle.save(whole := Path(scratch, "bundle"))
        before, mark, after = (whole / CARD).read_text(encoding="utf-8").partition("\n## ")
        notice = f"\n**This is a snapshot of {moment}, taken from a checkpoint. It has not been evaluated.**\n"
        (whole / CARD).write_text(before + notice + mark + after, encoding="utf-8")
        whole.replace(output)
    return moment
