"""Draw the phantom, unless the project has data of its own."""

import shutil

from mrid.console import say
from mrid.files import write_text
from mrid.params.schema import PHANTOM, Params
from mrid.project import paths
from mrid.sources.phantom.writer import write_phantom


def main(params: Params) -> None:
    # DVC clears a stage's outputs first, but a run by hand would mix two phantoms.
    if paths.PHANTOM.exists():
        shutil.rmtree(paths.PHANTOM)
    paths.PHANTOM.mkdir(parents=True)
    if params.data.path != PHANTOM:
        write_text(paths.PHANTOM_NOTE, "No phantom was drawn: data.path names other data.\n")
        return
    phantom = params.phantom
    films = write_phantom(paths.PHANTOM, phantom.patients, phantom.seed, params.runtime.workers, phantom.timed)
    write_text(paths.PHANTOM_NOTE, "These films and reports are drawn by a program. They show no real patient.\n")
    say(f"Drew {films:,} films of {phantom.patients:,} phantom patients.")
