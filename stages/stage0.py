"""The optional stage before the curriculum: a stand-in for KIA, the single-image model that the paper starts from."""

from typing import TYPE_CHECKING

from mrid.files import write_text
from mrid.params.schema import Params
from mrid.workspace import Workspace

if TYPE_CHECKING:
    from mrid.training.loop import Pace


def main(params: Params, workspace: Workspace) -> "list[Pace]":
    if params.stage0.is_skipped:
        write_text(workspace.single_image_model / "NOT_TRAINED.txt", "stage0 is set to no steps.\n")
        return []
    from mrid.training.run import pretrain  # PyTorch takes seconds to import.

    return pretrain(params, workspace)
