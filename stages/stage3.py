"""Stage 3 of the curriculum: generation-oriented joint fine-tuning."""

from mrid.params.schema import Params
from mrid.training.loop import Pace
from mrid.training.run import train_stage
from mrid.workspace import Workspace


def main(params: Params, workspace: Workspace) -> list[Pace]:
    return train_stage("stage3", workspace.models / "stage2", params, workspace)
