"""Write the run report: one form with patients' cases, and one that is safe to publish."""

import pandas as pd

from mrid.console import say
from mrid.evaluation.report.render import PAGE, Aggregates, write_private, write_public
from mrid.evaluation.runs.cases import CASES_FILE
from mrid.files import read_json
from mrid.images.store import ImageStore
from mrid.params.schema import Params
from mrid.project import paths

TITLES = {"train_encoder": "Image encoder"} | {f"stage{number}": f"Stage {number}" for number in range(5)}


def main(params: Params) -> None:
    curves = dict(paths.CURVE_FILES)
    if not curves["stage0"].is_file():  # It is off by default.
        del curves["stage0"]
    aggregates = Aggregates(
        evaluation=read_json(paths.EVALUATION),
        cohort=read_json(paths.COHORT),
        reversal=read_json(paths.REVERSAL_SUMMARY),
        curves={TITLES[stage]: pd.read_csv(file) for stage, file in curves.items()},
    )
    write_public(paths.PUBLIC_REPORT, aggregates)
    cases = read_json(paths.SCORES / CASES_FILE)
    write_private(paths.PRIVATE_REPORT, aggregates, cases, ImageStore(paths.IMAGES), paths.EXPLANATIONS)
    say(f"Open {paths.PRIVATE_REPORT / PAGE}. It holds patient data; {paths.PUBLIC_REPORT} does not.")
