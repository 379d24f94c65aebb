"""What the project's own labels teach the finding heads."""

from mrid.files import read_json
from mrid.findings.heads import NO_HEADS
from mrid.findings.states import HeadsConfig
from mrid.project import paths


def taught_heads() -> HeadsConfig:
    return HeadsConfig(**config) if (config := read_json(paths.HEADS)) else NO_HEADS
