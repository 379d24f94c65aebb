"""Write the run report: one form with patients' cases, and one that is safe to publish."""

import pandas as pd

from mrid.console import say
from mrid.evaluation.report.render import PAGE
from mrid.evaluation.run_files import write_run_reports
from mrid.files import read_json
from mrid.params.schema import Params
from mrid.workspace import Workspace

TITLES = {"stage0": "Stage 0", "train_encoder": "Image encoder"} | {f"stage{n}": f"Stage {n}" for n in range(1, 5)}


def main(params: Params, workspace: Workspace) -> None:
    curves = {title: workspace.curve(stage) for stage, title in TITLES.items()}
    if not curves["Stage 0"].is_file():  # It is off by default.
        del curves["Stage 0"]
    tables = {title: pd.read_csv(file) for title, file in curves.items()}
    write_run_reports(workspace, read_json(workspace.reversal_summary), tables)
    say(f"Open {workspace.private_report / PAGE}. It holds patient data; {workspace.public_report} does not.")
