"""Where the work runs. Changing these reruns nothing and does not prevent a resume."""

from typing import Literal

from pydantic import NonNegativeInt, PositiveInt

from mrid.params.base import Block


class RuntimeParams(Block):
    device: Literal["auto", "cpu", "cuda"] = "auto"
    processes: PositiveInt = 1
    workers: PositiveInt | None = None
    machines: PositiveInt = 1
    activation_checkpointing: bool = False
    checkpoint_seconds: NonNegativeInt = 300
