"""Take every stage's fingerprint, so that an edit reruns just the stages that use what was edited."""

from mrid.console import say
from mrid.files import read_json
from mrid.params.loading import flatten
from mrid.params.schema import Params
from mrid.project.fingerprints import Fingerprints
from mrid.project.upgrade.pipeline import require_current
from mrid.workspace import Workspace


def main(params: Params, workspace: Workspace) -> None:
    require_current(workspace)
    Fingerprints(params, workspace).write_all()
    if params.model.start_from:
        values = ", ".join(f"{key} {value}" for key, value in flatten(read_json(workspace.inherited)["inherited"]))
        say(f"model.start_from brings its own encoders, and these in place of the values in params.yaml: {values}.")
