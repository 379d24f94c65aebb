"""Open every pretrained model now, so that a wrong name cannot stop the run after days of training."""

from mrid.errors import MridError
from mrid.files import write_text
from mrid.params.schema import Params
from mrid.project.check.checks import Checks, run_checks
from mrid.training.start_from import parent_folder
from mrid.workspace import Workspace


def main(params: Params, workspace: Workspace) -> None:
    if parent := parent_folder(params, workspace):
        from mrid.inference.loading import load_predictor

        load_predictor(parent, "cpu")  # It may be a stranger's, so it is checked before any of it is opened.
    outcomes = run_checks(Checks(params, workspace).models())
    if problems := [outcome.message for outcome in outcomes if not outcome.ok]:
        raise MridError("\n".join(problems))
    # Always the same, so that depending on it orders the stages and reruns none.
    write_text(workspace.checked, "The pretrained weights load.\n")
