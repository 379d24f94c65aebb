"""Sharing a data stage's work among `runtime.workers` processes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import redirect_stderr
from io import StringIO
from itertools import pairwise
from typing import TypeVar

import pandas as pd

from mrid.errors import MridError
from mrid.process import available_cores

Result = TypeVar("Result")

# Each process reads the common sentences anew and keeps them, which only so many reports repay.
LEAST_ROWS_IN_A_SHARD = 20_000


def map_shards(work: Callable[[pd.DataFrame], Result], rows: pd.DataFrame, workers: int | None) -> list[Result]:
    """`work` on consecutive slices of `rows`. This process takes the first, and alone shows its progress."""
    count = min(workers or available_cores(), len(rows) // LEAST_ROWS_IN_A_SHARD)
    if count <= 1:
        return [work(rows)]
    first, *others = (rows.iloc[a:b] for a, b in pairwise(len(rows) * edge // count for edge in range(count + 1)))
    not_ours = multiprocessing.active_children()
    with ProcessPoolExecutor(len(others), initializer=follow_parent) as pool:
        try:
            pending = [pool.submit(_quietly, work, shard) for shard in others]
            return [work(first), *(one.result() for one in pending)]
        except BrokenProcessPool:
            raise MridError("A worker process died, most likely for lack of memory. Lower `runtime.workers`.") from None
        except BaseException:  # The pool would first finish its shards, which takes minutes.
            for worker in set(multiprocessing.active_children()).difference(not_ours):
                worker.kill()
            raise


def _quietly(work: Callable[[pd.DataFrame], Result], shard: pd.DataFrame) -> Result:
    with redirect_stderr(StringIO()):
        return work(shard)


def follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end with it: the workers of a killed pool would wait for ever."""
    parent = multiprocessing.parent_process()
    assert parent is not None

    def exit_after_parent() -> None:
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_after_parent, daemon=True).start()
