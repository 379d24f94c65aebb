"""The experiments that a table needs, and those of them that have already been run."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from ruamel.yaml import YAML

from mrid.ablation.experiments import Overrides, Runner, forget, list_experiments, read_committed
from mrid.ablation.rows import ROW_NAMES, Counts, Row, rg_steps, stage_steps, table_rows
from mrid.errors import MridError
from mrid.params.reversal import CONNECTION_KEYS
from mrid.params.schema import Params
from mrid.project import paths
from mrid.project.settings import differences, with_overrides

INPUTS = "ablation-inputs"
SHARED_STAGES = ("reverse", "masking_table", "build_labels", "build_timeline", "published_cohorts", "encode_images")


@dataclass(frozen=True)
class Run:
    table: int
    row: Row
    seed: int
    overrides: Overrides
    steps: int
    rg_steps: int
    fingerprint: str  # of the code, the data and the parameters

    @property
    def name(self) -> str:
        return f"table{self.table}-{self.row.name}-seed{self.seed}-{self.fingerprint}"

    def finished_as(self) -> str | None:
        """The name of an experiment that is this run. It may be a row of another table."""
        return next((name for name in list_experiments() if name.endswith(f"-{self.fingerprint}")), None)

    def evaluation(self) -> dict[str, Any]:
        return json.loads(read_committed(list_experiments()[self.finished_as() or self.name], paths.EVALUATION))


def check_choice(table: int, rows: Sequence[str]) -> None:
    if table not in ROW_NAMES:
        raise MridError(f"There is no ablation in Table {table}. Choose 4 (encoders), 5 (objectives) or 6 (reversal).")
    if unknown := [row for row in rows if row not in ROW_NAMES[table]]:
        raise MridError(f"Table {table} has no row '{unknown[0]}'. Its rows are {', '.join(ROW_NAMES[table])}.")


def plan_runs(
    table: int, rows: Sequence[str], seeds: int, saved: Params, overrides: Overrides, runner: Runner
) -> list[Run]:
    """Seed by seed, so that a whole table comes first. `saved` is what `params.yaml` holds."""
    project = with_overrides(saved, overrides)
    counts, inputs = _prepare(differences(saved, project), runner)
    chosen = [row for row in table_rows(table, project, counts) if not rows or row.name in rows]
    runs = []
    for seed in range(project.seed, project.seed + seeds):
        for row in chosen:
            params = with_overrides(row.apply(project, counts), {"seed": seed})
            results_depend_on = params.model_dump(exclude={"runtime": True, "reversal": set(CONNECTION_KEYS)})
            fingerprint = sha256(json.dumps([inputs, results_depend_on]).encode()).hexdigest()[:10]
            budget = sum(stage_steps(params, counts).values()), rg_steps(params, counts)
            runs.append(Run(table, row, seed, differences(saved, params), *budget, fingerprint))
    return runs


def finish_runs(runs: Sequence[Run], runner: Runner) -> None:
    # Rows can be the same run: Table 5's last two are, in a project that has no stage 3.
    waiting = {run.fingerprint: run for run in runs if not run.finished_as()}
    runner.run({run.name: run.overrides for run in waiting.values()}, ["evaluate"])


def _prepare(overrides: Overrides, runner: Runner) -> tuple[Counts, list[Any]]:
    """Run the stages that all rows share. Steps are counted from their tables, and they fingerprint code and data."""
    forget(INPUTS)
    runner.run({INPUTS: overrides}, SHARED_STAGES)
    files = (paths.COHORT, paths.REVERSAL_SUMMARY, paths.LOCK, paths.PIPELINE)
    cohort, reversal, lock, pipeline = (read_committed(list_experiments()[INPUTS], file) for file in files)
    forget(INPUTS)
    training, read = json.loads(cohort)["splits"]["train"], YAML(typ="safe").load
    stages = read(lock)["stages"]
    inputs = [read(pipeline), *(output["md5"] for stage in ("code", "source") for output in stages[stage]["outs"])]
    return Counts(training["studies"], training["with_prior"], json.loads(reversal)["accepted"]), inputs
