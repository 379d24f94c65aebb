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
    write_json(paths.SETTINGS / "stage0.json", params.stage0.model_dump())
    write_json(paths.SETTINGS / "reads_background.json", params.model.reads_clinical_context)
    write_json(paths.SETTINGS / "counts_findings.json", params.train.finding_repeats > 0)
