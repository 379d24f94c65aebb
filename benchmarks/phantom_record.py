"""The reports of a finished run on the phantom, against the phantom's own record of what it drew."""

import json
import sys
from pathlib import Path

import pandas as pd

from benchmarks.record import project_agreement
from mrid.console import say
from mrid.params.loading import load_params
from mrid.params.schema import PHANTOM
from mrid.sources.phantom.patient import make_patient
from mrid.workspace import Workspace


def run(project: Path = Path()) -> dict[str, float]:
    params = load_params(project / Workspace.params)
    if params.data.path != PHANTOM or not (project / Workspace.predictions).is_file():
        say("Skipped the phantom's record: run `dvc repro` on the phantom first.")
        return {}
    patients = (
        make_patient(params.phantom.seed, index, params.phantom.timed) for index in range(params.phantom.patients)
    )
    drawn = {visit.study_id: visit.findings for patient in patients for visit in patient.visits}
    pairs = pd.read_parquet(project / Workspace.pairs)
    truth = {
        study: (drawn[study], drawn.get(prior)) for study, prior in pairs[["study_id", "prior_study_id"]].to_numpy()
    }
    return {f"phantom_record_{name}": value for name, value in project_agreement(project, truth).items()}


if __name__ == "__main__":
    print(json.dumps(run(*map(Path, sys.argv[1:])), indent=2))
