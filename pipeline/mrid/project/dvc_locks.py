"""Mending the two files that DVC empties before it writes them. A kill in between fails every later command."""

import time
from pathlib import Path

from mrid.console import say

# Neither is lost: one lists running commands, and DVC restores the other from its cache of runs.
LOCKS = (Path(".dvc/tmp/rwlock"), Path("dvc.lock"))
LONGEST_WRITE_SECONDS = 2


def mend_locks(root: Path = Path()) -> None:
    for name in LOCKS:
        if _is_empty(lock := root / name):
            time.sleep(LONGEST_WRITE_SECONDS)
            if _is_empty(lock):  # so no live command is writing it
                lock.unlink()
                say(f"Removed {name}, which a killed `dvc` left empty. `dvc repro` continues from what had finished.")


def _is_empty(file: Path) -> bool:
    return file.is_file() and not file.stat().st_size
