"""Messages and progress bars. Both go to standard error, and neither may show report text."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")

SECONDS_BETWEEN_LOG_LINES = 20

_timers: list[list[list[float]]] = []


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def track(items: Iterable[Item], description: str, total: int, done: int = 0) -> Iterator[Item]:
    """Yield `items` under a bar with the time left. A log file gets a plain line now and then instead."""
    from rich.console import Console  # Every stage imports this module, and few draw a bar.
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    for loops in _timers:
        items = _timed(items, loops)
    if console.is_terminal:
        with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console) as bar:
            task = bar.add_task(description, total=total, completed=done)
            for item in items:
                yield item
                bar.advance(task)
        return
    started = last_line = time.monotonic()
    for count, item in enumerate(items, start=1):
        yield item
        now = time.monotonic()
        if now - last_line >= SECONDS_BETWEEN_LOG_LINES:
            left = (now - started) / count * (total - done - count)
            say(f"{description}: {done + count}/{total}, {duration(left)} left")
            last_line = now


@contextmanager
def timing_loops() -> Iterator[list[list[float]]]:
    """For each loop that is tracked within the block, the seconds that each of its items took."""
    _timers.append([])
    try:
        yield _timers[-1]
    finally:
        _timers.pop()


def _timed(items: Iterable[Item], loops: list[list[float]]) -> Iterator[Item]:
    seconds: list[float] = []
    loops.append(seconds)
    started = time.perf_counter()
    for item in items:
        yield item
        before, started = started, time.perf_counter()
        seconds.append(started - before)


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def gigabytes(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e8 else "under 0.1 GB"
