"""A run's state on disk, replaced whole or not at all."""

import time
from pathlib import Path
from typing import Any

import torch

from mrid.errors import MridError
from mrid.files import atomic_path

# The gap doubles from this up to the one asked for, so that there is soon something to snapshot.
FIRST_GAP_SECONDS = 10.0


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
