"""Stage 2 of the curriculum: fine-grained discrimination."""

from mrid.params.schema import Params
from mrid.project import paths
from stages._training import train_stage


def main(params: Params) -> None:
    train_stage("stage2", paths.MODELS / "stage1", params)
