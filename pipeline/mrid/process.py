"""The process that mrid runs in: its cores, its memory and its exit."""

import atexit
import ctypes
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def available_cores() -> int:
    """The cores that this process may use, which a cluster's scheduler may have limited."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def keep_freed_memory() -> None:
    """Up to 512 MB. Linux's allocator otherwise returns each step's tensors to the system, which then clears them."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_TRIM_THRESHOLD, 512 << 20)
        mallopt(M_MMAP_THRESHOLD, 32 << 20)


@contextmanager
def few_collections() -> Iterator[None]:
    """For a whole command. PyTorch makes millions of lasting objects, which Python would search again and again."""
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.freeze()  # and once more as it exits


@contextmanager
def quick_exit() -> Iterator[None]:
    """If the block succeeds, Python exits without taking its modules apart, which takes a fifth of a second.

    It still waits for threads, and runs every exit handler that the block has registered.
    """

    def leave() -> None:
        # A user's plugin may count on Python to close a file.
        if succeeded and "plugins" not in sys.modules:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(0)

    succeeded = False
    atexit.register(leave)  # The first to be registered is the last to run.
    yield
    succeeded = True
