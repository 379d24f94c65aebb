"""Fingerprint the code of each stage, so that an edit reruns just the stages that use it."""

from pathlib import Path

import mrid
from mrid.files import write_json
from mrid.params.schema import Params
from mrid.project import paths
from mrid.project.fingerprints import fingerprint


def main(params: Params) -> None:
    roots = {"mrid": Path(mrid.__file__).parent, "stages": Path(__file__).parent}
    for script in roots["stages"].glob("[!_]*.py"):
        write_json(paths.CODE / script.stem, fingerprint(f"stages.{script.stem}", roots))
