"""What the heads predict. That depends on what the training reports say often enough to learn from."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict

from mrid.files import read_json

HEADS_CONFIG = "heads.json"


class HeadsConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    findings: tuple[str, ...]
    with_side: tuple[str, ...]
    with_direction: tuple[str, ...]
    with_stable: tuple[str, ...]  # labels that only say what came or went cannot teach what unchanged looks like
    # Their labels never grade a finding that stays, so their severity is their presence.
    ungraded: tuple[str, ...] = ()

    # Fitted on the validation split.
    presence_scale: float = 1.0
    direction_scale: float = 1.0
    stable_offset: float = 0.0
    threshold: float = 0.5

    @classmethod
    def read(cls, encoder_folder: Path) -> Self | None:
        """None if that encoder has no heads."""
        file = encoder_folder / HEADS_CONFIG
        return cls.model_validate(read_json(file)) if file.is_file() else None
