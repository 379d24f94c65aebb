"""Run the frozen encoder once over the training and validation films, if `features.cache` asks for that."""

from mrid.files import write_text
from mrid.params.schema import Params
from mrid.workspace import Workspace


def main(params: Params, workspace: Workspace) -> None:
    if not params.features.cache:
        write_text(workspace.features / "NOT_CACHED.txt", "features.cache is false.\n")
        return
    from mrid.training.features import cache_cohort  # PyTorch takes seconds to import.

    cache_cohort(params, workspace)
