"""Stage 2 of the curriculum: fine-grained discrimination."""

from mrid.params.schema import Params
from mrid.training.loop import Pace
from mrid.training.run import train_stage
from mrid.workspace import Workspace


def main(params: Params, workspace: Workspace) -> list[Pace]:
    return train_stage("stage2", workspace.models / "stage1", params, workspace)
