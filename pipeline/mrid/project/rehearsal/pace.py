"""Measuring how fast the real code trains and writes, and the memory that it takes."""

import gc
import re
import resource
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple, TypeVar

import numpy as np
import torch

from mrid.bundle.bundle import Bundle
from mrid.bundle.schema import Decoding
from mrid.inference.predictor import Predictor
from mrid.model.inputs import FilmOrder, Study
from mrid.training.curve import Row, Window
from mrid.training.loop import Trainer

Result = TypeVar("Result")

# A stage is timed for this share of its length, within these bounds.
SHARE_TIMED, MOST_SECONDS_TIMED = 0.01, 5.0
# On a CPU, warming up is a small part of a first step that takes this long, so no second one is taken.
LONG_STEP_SECONDS = 20.0


class TrainingPace(NamedTuple):
    step: float
    validation: float | None
    last_row: Row


def timed(work: Callable[[], Result], device: torch.device) -> tuple[Result, float]:
    started = time.perf_counter()
    result = work()
    if device.type == "cuda":
        torch.cuda.synchronize()
    return result, time.perf_counter() - started


def time_training(trainer: Trainer, steps: int) -> TrainingPace:
    """Take the first few of `steps`, and validate once. A loss that is not finite stops it, as it does a real run."""
    device, seconds = trainer.distributed.device, list[float]()
    with closing(trainer.take_steps(0, max(steps, 2))) as taken:

        def step() -> Row:
            window = Window(trainer.distributed, trainer.train.batch_size)
            window.add(*next(taken))
            return window.close(len(seconds) + 1, trainer.name)

        while True:
            row, spent = timed(step, device)
            seconds.append(spent)
            if warm := seconds[1:]:
                if len(seconds) >= steps or sum(warm) >= min(SHARE_TIMED * steps * median(warm), MOST_SECONDS_TIMED):
                    break
            elif device.type == "cpu" and spent >= LONG_STEP_SECONDS:
                break
    scores, validation = timed(trainer.validate, device)
    return TrainingPace(median(warm or seconds), validation if scores else None, row)


def time_writing(
    bundle: Bundle,
    decoding: Decoding,
    device: torch.device,
    studies: Sequence[Study],
    references: Sequence[str],
    read: Callable[[list[str]], np.ndarray],
) -> tuple[float, float]:
    """The seconds to encode a film, and to write a report.

    An untrained model never ends a report, so here it stops at the references' mean length.
    """
    config = bundle.network.config
    length = round(mean(len(bundle.tokenizer.encode(text, config.max_tokens).ids) for text in references)) + 1
    bundle.network.config = config.model_copy(update={"max_tokens": min(length, config.max_tokens)})
    predictor = Predictor(bundle, device, decoding)
    batch = [studies[row % len(studies)] for row in range(decoding.batch_size)]
    image_ids = list(dict.fromkeys(FilmOrder.of(batch).image_ids))
    films, encoding = timed(lambda: predictor.encode(read(image_ids)), device)
    if config.state_findings:
        predictor.labeler.label("")  # loading it is no part of the pace
    encoded = dict(zip(image_ids, films, strict=True))
    _, writing = timed(lambda: predictor.generate(predictor.compare(batch, encoded)), device)
    return encoding / len(image_ids), writing / len(batch)


def steady_seconds(loop: Sequence[float]) -> float:
    """A loop's time, less what its first item spent on starting, if there are enough others to tell."""
    return sum(loop) if len(loop) < 3 else min(loop[0], max(loop[1:])) + sum(loop[1:])


def forget_peak_memory(device: torch.device) -> None:
    """Only Linux can forget a process's peak. Elsewhere each stage shows the highest so far."""
    gc.collect()
    if device.type == "cuda":
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def peak_memory(device: torch.device) -> tuple[int, int]:
    """The bytes of the host, and of the GPU."""
    gpu = torch.cuda.max_memory_reserved() if device.type == "cuda" else 0
    with suppress(OSError):
        if found := re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text()):
            return 1024 * int(found[1]), gpu
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024), gpu
