"""Score the generated reports and the progression classifiers, with intervals and controls."""

from mrid.evaluation.run_files import score_run
from mrid.params.schema import Params
from mrid.workspace import Workspace


def main(params: Params, workspace: Workspace) -> None:
    score_run(params, workspace)
