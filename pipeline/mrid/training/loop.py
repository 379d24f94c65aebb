"""The training loop. All its randomness is a function of the seed and the step, so a resume changes nothing."""

import math
import time
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from statistics import median
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils import clip_grad_norm_

from mrid.console import gigabytes, say
from mrid.devices import autocast, timed, to_device
from mrid.distributed import DistributedContext
from mrid.params.schema import Duration, TrainParams
from mrid.seeds import random_for, stable_hash
from mrid.training.checkpoint import Checkpoint
from mrid.training.curve import Row, Window, ends_row, losses_of, write_curve
from mrid.training.optimizer import AdamW
from mrid.training.progress_line import ProgressLine
from mrid.training.task import Task, Values

STEPS_LOADED_AHEAD = 4
SHORTEST_QUARTER = 100  # steps
# A rehearsal times this share of a stage's steps, for at most so long.
SHARE_TIMED, MOST_SECONDS_TIMED = 0.01, 5.0
# On a CPU, warming up is a small part of a first step that takes this long, so no second one is timed.
LONG_STEP_SECONDS = 20.0

Trained = TypeVar("Trained", bound=Task)


class Pace(NamedTuple):
    """What a rehearsal measured. The last three are seconds."""

    length: Duration
    samples: int
    batch_size: int
    step: float
    validation: float | None
    spent: float


@dataclass
class TrainingState:
    step: int = 0
    curve: list[Row] = field(default_factory=list)
    best_loss: float = math.inf
    best_weights: dict[str, Tensor] | None = None


class Trainer(Generic[Trained]):
    def __init__(
        self, name: str, task: Trained, train: TrainParams, distributed: DistributedContext, seed: int
    ) -> None:
        self.name, self.train, self.distributed = name, train, distributed
        self.task = task.to(distributed.device).train()
        self.optimizer = make_optimizer(task, train)
        self._weights = list(task.trained_weights().values())
        self._seed = stable_hash(seed, name)
        self._averaged = distributed.prepare(task)
        self._half = task.precision(train.precision, distributed.device) == torch.bfloat16
        seed = self._seed  # A lambda that held `self` would keep a finished trainer's gigabytes until a collection.
        self._order = lru_cache(4)(lambda epoch: task.epoch_order(random_for(seed, "order", epoch)))

    def rows(self, step: int) -> list[int]:
        """Epochs follow each other with no gap, so every batch is full and no sample is dropped."""
        size = self.train.batch_size
        positions = (divmod(position, self.task.samples) for position in range(step * size, (step + 1) * size))
        return [int(self._order(epoch)[index]) for epoch, index in positions]

    def load(self, step: int) -> list[Any]:
        return self.task.batches(self.rows(step), stable_hash(self._seed, step))

    def backward(self, batches: list[Any]) -> Values:
        """Leave the gradient of the whole step's loss on every process."""
        self.optimizer.zero_grad()
        summed: Values = {}
        for batch in batches:
            with nullcontext() if batch is batches[-1] else self.distributed.no_sync(self._averaged):
                with autocast(self.distributed.device, self._half):
                    values = self._averaged(to_device(batch, self.distributed.device))
                # The processes' losses add up to the step's, but their gradients are averaged.
                (values["loss"] * self.distributed.size).backward()
            summed = {name: summed.get(name, 0) + value.detach() for name, value in values.items()}
        return summed

    def step(self, batches: list[Any], rate: float) -> Values:
        values = self.backward(batches)
        norm = clip_grad_norm_(self._weights, self.train.max_gradient_norm)
        for group in self.optimizer.param_groups:
            group["lr"] = rate * group["share"]
        self.optimizer.step()
        self.task.after_step()
        return values | {"gradient_norm": norm / self.distributed.size}

    def take_steps(self, first: int, steps: int) -> Generator[tuple[Values, float], None, None]:
        """Each step's values, still on the device, and the seconds that it waited for the loader."""
        for step, (batches, waited) in enumerate(_load_ahead(self.load, range(first, steps)), start=first):
            torch.manual_seed(stable_hash(self._seed, step, self.distributed.rank))
            yield self.step(batches, learning_rate(step, steps, self.train)), waited

    def validate(self) -> Row:
        self.task.eval()
        with torch.no_grad(), autocast(self.distributed.device, self._half):
            scores = self.task.validate()
        self.task.train()
        return scores

    def fit(
        self, steps: int, checkpoint: Checkpoint, keep_best: bool = False, curve_file: Path | None = None
    ) -> list[Row]:
        """Train the task in place, and return the curve, which people can watch grow in `curve_file`."""
        progress, is_main_process = self._resume(checkpoint), self.distributed.is_main_process
        gap = validation_gap(steps, self.task.samples, self.train.batch_size)
        line = ProgressLine(self.name, steps, progress.step)
        if is_main_process and self.distributed.device.type == "cuda":
            say(f"{self.name}: {describe_free_memory(self.distributed.device)}.")
        if is_main_process and curve_file:  # it may be gone, or have rows from after the checkpoint
            write_curve(progress.curve, curve_file)
        window = Window(self.distributed, self.train.batch_size)
        with line.drawn() if is_main_process and progress.step < steps else nullcontext():
            for values, waited in self.take_steps(progress.step, steps):
                window.add(values, waited)
                progress.step += 1
                line.advance()
                validates = progress.step % gap == 0 or progress.step == steps
                if not (validates or ends_row(progress.step, steps)):
                    continue
                progress.curve.append(window.close(progress.step, self.name))
                if validates:
                    self._note_validation(progress, keep_best)
                if is_main_process:
                    line.show(losses_of(progress.curve[-1]))
                    if curve_file:
                        write_curve(progress.curve, curve_file)
                    if checkpoint.is_due or progress.step == steps:
                        checkpoint.save(self._state(progress, steps))
                window = Window(self.distributed, self.train.batch_size)
        if progress.best_weights:
            self.task.load_state_dict(progress.best_weights, strict=False)
        return progress.curve

    def rehearse(self, length: Duration, scale: float) -> tuple[list[Row], Pace]:
        """Take the first few steps of a run on `scale` times as many samples, and validate once.

        A loss that is not finite stops it, as it does a real run.
        """
        device, samples, seconds = self.distributed.device, self.task.samples, list[float]()
        steps = count_steps(length, round(samples * scale), self.train.batch_size)
        with closing(self.take_steps(0, max(steps, 2))) as taken:

            def step() -> Row:
                window = Window(self.distributed, self.train.batch_size)
                window.add(*next(taken))
                return window.close(len(seconds) + 1, self.name)

            while True:
                row, spent = timed(step, device)
                seconds.append(spent)
                if warm := seconds[1:]:
                    enough = min(SHARE_TIMED * steps * median(warm), MOST_SECONDS_TIMED)
                    if len(seconds) >= steps or sum(warm) >= enough:
                        break
                elif device.type == "cpu" and spent >= LONG_STEP_SECONDS:
                    break
        scores, validation = timed(self.validate, device)
        step_seconds, spent = median(warm or seconds), sum(seconds) + validation
        return [row], Pace(length, samples, self.train.batch_size, step_seconds, validation if scores else None, spent)

    def _note_validation(self, progress: TrainingState, keep_best: bool) -> None:
        progress.curve[-1] |= self.validate()
        if keep_best and (loss := progress.curve[-1].get("val_rg", math.inf)) < progress.best_loss:
            weights = self.task.trained_weights()
            progress.best_loss = loss
            progress.best_weights = {name: value.detach().to("cpu", copy=True) for name, value in weights.items()}

    def _state(self, progress: TrainingState, steps: int) -> dict[str, Any]:
        weights = {"task": self.task.state_dict(), "optimizer": self.optimizer.state_dict()}
        return weights | {"progress": vars(progress), "name": self.name, "steps": steps}

    def _resume(self, checkpoint: Checkpoint) -> TrainingState:
        if (state := checkpoint.load()) is None:
            return TrainingState()
        self.task.load_state_dict(state["task"])
        self.optimizer.load_state_dict(state["optimizer"])
        if self.distributed.is_main_process:
            say(f"{self.name}: continuing from step {state['progress']['step']:,}.")
        return TrainingState(**state["progress"])


def validation_gap(steps: int, samples: int, batch_size: int) -> int:
    """An epoch, or a quarter of the stage if that is shorter."""
    return min(math.ceil(samples / batch_size), max(math.ceil(steps / 4), SHORTEST_QUARTER))


def describe_free_memory(gpu: torch.device) -> str:
    free, total = torch.cuda.mem_get_info(gpu)
    return f"{torch.cuda.get_device_name(gpu)} has {gigabytes(free)} free of {gigabytes(total)}"


def _load_ahead(load: Callable[[int], list[Any]], steps: range) -> Iterator[tuple[list[Any], float]]:
    """Each step's batches, and how many seconds were spent waiting for them."""
    with ThreadPoolExecutor(max_workers=1) as loader:
        pending: deque[Future[list[Any]]] = deque(loader.submit(load, step) for step in steps[:STEPS_LOADED_AHEAD])
        for step in steps:
            asked = time.perf_counter()
            batches = pending.popleft().result()
            if step + STEPS_LOADED_AHEAD in steps:
                pending.append(loader.submit(load, step + STEPS_LOADED_AHEAD))
            yield batches, time.perf_counter() - asked


def make_optimizer(model: nn.Module, train: TrainParams) -> AdamW:
    """Section 6.1's. Biases, norms and the temperature do not decay. Each group takes its `share` of the rate."""
    limits = {
        weight: limit
        for module in model.modules()
        if (limit := getattr(module, "max_learning_rate", None))  # as a pretrained part has
        for weight in module.parameters()
    }
    members = defaultdict(list)
    for weight in (weight for weight in model.parameters() if weight.requires_grad):
        share = min(limits.get(weight, math.inf) / train.learning_rate, 1.0)
        members[share, train.weight_decay if weight.ndim > 1 else 0.0].append(weight)
    groups = [{"params": weights, "share": share, "weight_decay": decay} for (share, decay), weights in members.items()]
    return AdamW([group | {"lr": train.learning_rate} for group in groups], betas=(0.9, train.beta2))


def count_steps(duration: Duration, samples: int, batch_size: int) -> int:
    steps = math.ceil(duration.epochs * samples / batch_size)
    return steps if duration.max_steps is None else min(steps, duration.max_steps)


def learning_rate(step: int, steps: int, train: TrainParams) -> float:
    """A linear warm-up and then cosine decay. It is a function of the step, so a resume has no schedule to restore."""
    warm_steps = math.ceil(train.warmup * steps)
    if step < warm_steps:
        return train.learning_rate * (step + 1) / warm_steps
    return train.learning_rate * (1 + math.cos(math.pi * (step - warm_steps) / (steps - warm_steps))) / 2
