"""Where a project's clinical context comes from."""

import pandas as pd

from mrid.bundle.bundle import Bundle
from mrid.model.inputs import Timeline
from mrid.project import paths


def open_timeline(bundle: Bundle) -> Timeline:
    return Timeline(pd.read_parquet(paths.TIMELINE), bundle.network.config)
