"""What is scored, and how."""

from typing import Literal

from pydantic import PositiveInt

from mrid.params.base import Block


class EvaluateParams(Block):
    split: Literal["val", "test"] = "val"
    chexbert: str | None = None
    annotation: str | None = None
    resamples: PositiveInt = 1000
