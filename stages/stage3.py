"""Stage 3 of the curriculum: generation-oriented joint fine-tuning."""

from mrid.params.schema import Params
from mrid.project import paths
from stages._training import train_stage


def main(params: Params) -> None:
    train_stage("stage3", paths.MODELS / "stage2", params)
