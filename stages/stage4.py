"""Stage 4 of the curriculum: fine-tuning for report generation."""

from mrid.params.schema import Params
from mrid.training.loop import Pace
from mrid.training.run import train_stage
from mrid.workspace import Workspace


def main(params: Params, workspace: Workspace) -> list[Pace]:
    return train_stage("stage4", workspace.models / "stage3", params, workspace)
