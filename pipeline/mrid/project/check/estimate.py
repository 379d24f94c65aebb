"""A stage's time, as measured pace times counted work, its peak memory, and the lines that show them."""

import gc
import re
import resource
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mrid.console import duration, gigabytes

if TYPE_CHECKING:
    import torch

HEADER = f"{'Stage':<19}{'Time':>9}{'Memory':>9}{'GPU':>9}  Made of"


class Work(NamedTuple):
    amount: float
    unit: str
    seconds_each: float

    def __str__(self) -> str:
        return f"{self.amount:,.0f} {self.unit} x {self.seconds_each:.3g} s"


@dataclass
class Forecast:
    stage: str
    once: float  # starting the process, opening and saving: what does not grow with the data
    work: list[Work] = field(default_factory=list)
    memory: int = 0
    gpu_memory: int = 0

    @property
    def seconds(self) -> float:
        return self.once + sum(one.amount * one.seconds_each for one in self.work)

    def __str__(self) -> str:
        memory, gpu = (f"{one / 1e9:.1f} GB" if one else "" for one in (self.memory, self.gpu_memory))
        parts = " + ".join([f"{self.once:.1f} s once", *map(str, self.work)])
        return f"{self.stage:<19}{duration(self.seconds):>9}{memory:>9}{gpu:>9}  {parts}"


def summarise(forecasts: Sequence[Forecast]) -> str:
    seconds = sum(one.seconds for one in forecasts)
    length = f"{seconds / 3600:.1f} hours" if seconds >= 2 * 3600 else f"{seconds / 60:.1f} minutes"
    peak = f"Peak memory is {gigabytes(max(one.memory for one in forecasts))}"
    if gpu := max(one.gpu_memory for one in forecasts):
        peak += f", and {gigabytes(gpu)} on each GPU"
    return f"A whole run will take about {length} ({duration(seconds)}). {peak}."


def forget_peak_memory(device: "torch.device") -> None:
    """Only Linux can forget a process's peak. Elsewhere each stage shows the highest so far."""
    import torch

    gc.collect()
    if device.type == "cuda":
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def peak_memory(device: "torch.device") -> tuple[int, int]:
    """The bytes of the host, and of the GPU."""
    import torch

    gpu = torch.cuda.max_memory_reserved() if device.type == "cuda" else 0
    with suppress(OSError):
        if found := re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text()):
            return 1024 * int(found[1]), gpu
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024), gpu
