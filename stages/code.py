"""Take every stage's fingerprint, so that an edit reruns just the stages that use what was edited."""

from mrid.console import say
from mrid.files import read_json
from mrid.params.loading import flatten, load_params
from mrid.params.schema import Params
from mrid.project.check.checks import Checks, not_downloaded, run_checks
from mrid.project.fingerprints import Fingerprints
from mrid.project.upgrade.pipeline import require_current
from mrid.training.trackers import require_installed
from mrid.workspace import Workspace


def main(params: Params, workspace: Workspace) -> None:
    require_current(workspace)
    require_installed(params.runtime.trackers)
    Fingerprints(load_params(workspace.params), params, workspace).write_all()
    # DVC cannot see Hugging Face's cache, and would not rerun `check_weights` for a new one.
    if absent := list(not_downloaded(params, workspace)):
        outcomes = list(run_checks(Checks(params, workspace).models()))
        say(f"{'Fetched' if all(one.ok for one in outcomes) else 'Could not fetch or open'} {', '.join(absent)}.")
    if params.model.start_from:
        values = ", ".join(f"{key} {value}" for key, value in flatten(read_json(workspace.inherited)["inherited"]))
        say(f"model.start_from brings its own encoders, and these in place of the values in params.yaml: {values}.")
