"""Where a project's backgrounds come from."""

import pandas as pd

from mrid.bundle.bundle import Bundle
from mrid.model.extensions.timeline import Timeline
from mrid.project import paths


def open_timeline(bundle: Bundle) -> Timeline | None:
    config = bundle.network.config
    return Timeline(pd.read_parquet(paths.TIMELINE), config) if config.reads_clinical_context else None
