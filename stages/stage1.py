"""Stage 1 of the curriculum: representation and alignment warm-up."""

from mrid.params.schema import Params
from mrid.training.loop import Pace
from mrid.training.run import train_stage
from mrid.workspace import Workspace


def main(params: Params, workspace: Workspace) -> list[Pace]:
    return train_stage("stage1", workspace.initial_model, params, workspace)
