"""The process that mrid runs in: its cores, and its garbage collector."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager


def available_cores() -> int:
    """The cores that this process may use, which a cluster's scheduler may have limited."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def few_collections() -> Iterator[None]:
    """For a whole command. PyTorch makes millions of lasting objects, which Python would search again and again."""
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.freeze()  # and once more as it exits
