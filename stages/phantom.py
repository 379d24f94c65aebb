"""Draw the phantom, unless the project has data of its own."""

import shutil

from mrid.console import say
from mrid.files import write_text
from mrid.params.schema import PHANTOM, Params
from mrid.sources.phantom.writer import write_phantom
from mrid.workspace import Workspace


def main(params: Params, workspace: Workspace) -> None:
    # DVC clears a stage's outputs first, but a run by hand would mix two phantoms.
    if workspace.phantom.exists():
        shutil.rmtree(workspace.phantom)
    workspace.phantom.mkdir(parents=True)
    if params.data.path != PHANTOM:
        write_text(workspace.phantom_note, "No phantom was drawn: data.path names other data.\n")
        return
    phantom = params.phantom
    films = write_phantom(workspace.phantom, phantom.patients, phantom.seed, params.runtime.workers, phantom.timed)
    write_text(workspace.phantom_note, "These films and reports are drawn by a program. They show no real patient.\n")
    say(f"Drew {films:,} films of {phantom.patients:,} phantom patients.")
