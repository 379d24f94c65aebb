"""Noticing that a file has changed, cheaply enough to do it on every run."""

import math
import os
import stat
import time
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import pandas as pd

MISSING = -1

# A collection within both limits is stamped by content, so that copies of it agree. A larger one goes by the
# modification times: reading MIMIC's 550 GB on every run is out of the question.
MAX_FILES_READ = 20_000
MAX_BYTES_READ = 512 * 2**20

# Look-ups that wait for a disk or a server can wait at once. Those answered from memory are only slowed by threads.
BATCH = 500
LONGEST_WAIT_SECONDS = 0.25
MOST_THREADS = 32


def stamp_files(root: Path, paths: Sequence[str]) -> pd.DataFrame:
    """`bytes` and `stamp` for each path under `root`, in order. Both are MISSING where there is no file."""
    prefix = f"{root}{os.sep}"
    files = [path if path.startswith("/") else prefix + path for path in paths]
    table = pd.DataFrame(_look_up_all(files), columns=["bytes", "stamp"], dtype="int64")
    present = table["bytes"] != MISSING
    if present.sum() <= MAX_FILES_READ and table.loc[present, "bytes"].sum() <= MAX_BYTES_READ:
        table["stamp"] = [_checksum(file) if there else MISSING for file, there in zip(files, present, strict=True)]
    return table.astype("int64")


def _look_up_all(files: list[str]) -> list[tuple[int, int]]:
    batches = (files[start : start + BATCH] for start in range(0, len(files), BATCH))
    found: list[tuple[int, int]] = []
    waited = 0.0
    for batch in batches:
        started, busy_before = time.monotonic(), time.thread_time()
        found += _look_up(batch)
        taken, busy = time.monotonic() - started, time.thread_time() - busy_before
        waited += taken - busy
        if waited > LONGEST_WAIT_SECONDS:
            # A local disk is quickest with a few threads, and a server with many.
            with ThreadPoolExecutor(min(MOST_THREADS, 4 * math.ceil(taken / max(busy, 1e-6)) or 1)) as pool:
                found += chain.from_iterable(pool.map(_look_up, batches))
    return found


def _look_up(files: list[str]) -> list[tuple[int, int]]:
    found = []
    for file in files:
        try:
            status = os.stat(file)  # noqa: PTH116 - building a Path costs more than the call
        except (OSError, ValueError):
            found.append((MISSING, MISSING))
        else:
            # Mending a file's permissions leaves its time as it was, and must still count as a change.
            stamp = status.st_mtime_ns if os.access(file, os.R_OK) else MISSING
            found.append((status.st_size, stamp) if stat.S_ISREG(status.st_mode) else (MISSING, MISSING))
    return found


def _checksum(file: str) -> int:
    try:
        return zlib.crc32(Path(file).read_bytes())
    except OSError:
        return MISSING  # The stage that reads the file names it and the cause.
