"""Logged values. They stay on the device between rows, so that a step never waits for it."""

import math
import time
from pathlib import Path

import pandas as pd
import torch

from mrid.curve_columns import loss_columns
from mrid.distributed import DistributedContext
from mrid.errors import MridError
from mrid.files import write_text
from mrid.training.task import Values

Row = dict[str, float]
# Made from the objectives' losses, so they are blamed only if none of those is at fault.
DERIVED = ("loss", "gradient_norm")
ROWS_IN_A_SHORT_CURVE = 40
MOST_STEPS_IN_A_ROW = 50


def ends_row(step: int, steps: int) -> bool:
    """Rows come at even gaps, and before the first of those at steps 1, 2, 4 and so on. The clock has no say."""
    gap = min(math.ceil(steps / ROWS_IN_A_SHORT_CURVE), MOST_STEPS_IN_A_ROW)
    return step % gap == 0 or (step < gap and step.bit_count() == 1)


def losses_of(row: Row) -> Row:
    return {name: row[name] for name in loss_columns(row)}


def write_curve(curve: list[Row], path: Path) -> None:
    table = pd.DataFrame(curve) if curve else pd.DataFrame(columns=["step", "loss"])
    write_text(path, table.to_csv(index=False, float_format="%.5g"))


class Window:
    """The steps since the curve's last row."""

    def __init__(self, distributed: DistributedContext, batch_size: int) -> None:
        self._distributed, self._batch_size = distributed, batch_size
        self._steps: list[Values] = []
        self._waited = 0.0
        self._opened = time.perf_counter()

    def add(self, values: Values, waited: float) -> None:
        self._steps.append(values)
        self._waited += waited

    def close(self, last_step: int, name: str) -> Row:
        """The mean of each value, once it is sure that all were finite."""
        names = list(self._steps[0])
        local = torch.stack([value.float() for values in self._steps for value in values.values()])
        table = self._distributed.sum(local).view(len(self._steps), len(names)).cpu()
        for step, finite in enumerate(table.isfinite().tolist(), start=last_step - len(table) + 1):
            if faulty := [key for key, is_finite in zip(names, finite, strict=True) if not is_finite]:
                raise MridError(
                    f"{name}: {min(faulty, key=DERIVED.__contains__)} is not finite at step {step}. The last good "
                    "checkpoint is kept. Lower the learning rate, or set train.precision to fp32."
                )
        seconds = time.perf_counter() - self._opened
        return {
            "step": last_step,
            **dict(zip(names, table.mean(dim=0).tolist(), strict=True)),
            "samples_per_second": len(table) * self._batch_size / seconds,
            "waiting_share": self._waited / seconds,
        }
