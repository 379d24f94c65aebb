"""Stage 4 of the curriculum: fine-tuning for report generation."""

from mrid.params.schema import Params
from mrid.project import paths
from stages._training import train_stage


def main(params: Params) -> None:
    train_stage("stage4", paths.MODELS / "stage3", params)
