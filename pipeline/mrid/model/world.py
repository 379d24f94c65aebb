"""This process's place among those that share a job."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed, nn

from mrid.console import track
from mrid.model.devices import choose_device

Item = TypeVar("Item")
Result = TypeVar("Result")


class World:
    """One process working alone. `join_world` gives the subclass for several."""

    rank, size = 0, 1

    def __init__(self, device: torch.device) -> None:
        self.device = device

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    def average_gradients_of(self, module: nn.Module) -> nn.Module:
        return module

    def accumulating(self, module: nn.Module) -> AbstractContextManager[Any]:
        """Inside, a backward pass keeps its gradients to this process."""
        return nullcontext()

    def gather(self, rows: Tensor) -> Tensor:
        """Every process's rows, in the order of their ranks, with no gradient."""
        return rows.detach()

    def sum(self, values: Tensor) -> Tensor:
        return values

    def gather_objects(self, items: list[Item]) -> list[Item]:
        return items

    def track(self, items: Sequence[Item], description: str, done: int = 0) -> Iterator[Item]:
        return track(items, description, done + len(items), done) if self.is_first else iter(items)

    def share_out(self, work: Callable[[Item], Result], items: Sequence[Item], description: str) -> list[Result]:
        """Each process takes a run of the items, and all get every result, once and in order."""
        mine = items[len(items) * self.rank // self.size : len(items) * (self.rank + 1) // self.size]
        return self.gather_objects([work(item) for item in self.track(mine, description)])


class DistributedWorld(World):
    def __init__(self, device: torch.device) -> None:
        from datetime import timedelta

        from accelerate import Accelerator, DistributedDataParallelKwargs, InitProcessGroupKwargs

        handlers = [
            # Which weights a step uses depends on its objectives, and on whether its studies have priors.
            DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False),
            # The others wait while the first fingerprints the data or waits for a resume folder.
            InitProcessGroupKwargs(backend="gloo" if device.type == "cpu" else "nccl", timeout=timedelta(hours=2)),
        ]
        self._accelerator = Accelerator(cpu=device.type == "cpu", kwargs_handlers=handlers)
        self.rank, self.size = self._accelerator.process_index, self._accelerator.num_processes
        super().__init__(device if device.type == "cpu" else self._accelerator.device)

    def average_gradients_of(self, module: nn.Module) -> nn.Module:
        return self._accelerator.prepare_model(module)

    def accumulating(self, module: nn.Module) -> AbstractContextManager[Any]:
        return self._accelerator.no_sync(module)

    def gather(self, rows: Tensor) -> Tensor:
        return self._accelerator.gather(rows.detach())

    def sum(self, values: Tensor) -> Tensor:
        return self._accelerator.reduce(values, reduction="sum")

    def gather_objects(self, items: list[Item]) -> list[Item]:
        from accelerate.utils import gather_object

        return gather_object(items)


def join_world(device: str) -> World:
    kind = DistributedWorld if distributed.is_available() and distributed.is_torchelastic_launched() else World
    return kind(choose_device(device))


def leave_world() -> None:
    """Wait for the others, which may still need this process to finish a broadcast."""
    if distributed.is_available() and distributed.is_initialized():
        distributed.barrier()
        distributed.destroy_process_group()
