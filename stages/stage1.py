"""Stage 1 of the curriculum: representation and alignment warm-up."""

from mrid.params.schema import Params
from mrid.project import paths
from stages._training import train_stage


def main(params: Params) -> None:
    train_stage("stage1", paths.INITIAL_MODEL, params)
