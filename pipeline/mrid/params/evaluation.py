"""What is scored, and how."""

from typing import Literal

from pydantic import PositiveInt

from mrid.params.base import Block

CHEXBERT_BASE = "google-bert/bert-base-uncased"


class EvaluateParams(Block):
    split: Literal["val", "test"] = "val"
    chexbert: str | None = None
    chexbert_base: str = CHEXBERT_BASE
    meteor: bool = True
    annotation: str | None = None
    resamples: PositiveInt = 1000
