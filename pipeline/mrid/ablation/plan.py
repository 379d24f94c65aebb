"""The experiments that a table needs, and those of them that have already been run."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from typing import Any

from ruamel.yaml import YAML

from mrid.ablation.experiments import Overrides, Runner, forget, list_experiments, read_committed
from mrid.ablation.rows import ROW_NAMES, Counts, Row, rg_steps, stage_steps, table_rows
from mrid.console import say
from mrid.errors import MridError
from mrid.params.loading import check_params
from mrid.params.reversal import CONNECTION_KEYS
from mrid.params.schema import Params
from mrid.project import paths
from mrid.project.settings import differences, with_overrides

SHARED_STAGES = ("reverse", "masking_table", "build_labels", "build_timeline", "published_cohorts", "label_findings")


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
        named = {name: ref for name, ref in list_experiments().items() if name.endswith(f"-{self.fingerprint}")}
        # Each experiment copies the workspace when its turn comes, by when that may have been edited.
        return next((name for name, ref in named.items() if _fingerprint_of(ref) == self.fingerprint), None)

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
    counts, inputs = _prepare(saved, project, runner)
    chosen = [row for row in table_rows(table, project, counts) if not rows or row.name in rows]
    if not counts.pairs:
        say("No training study has a prior, so every row leaves MIDM out.")
    runs = []
    for seed in range(project.seed, project.seed + seeds):
        for row in chosen:
            params = with_overrides(row.apply(project, counts), {"seed": seed})
            budget = sum(stage_steps(params, counts).values()), rg_steps(params, counts)
            runs.append(Run(table, row, seed, differences(saved, params), *budget, _fingerprint(inputs, params)))
    return runs


def finish_runs(runs: Sequence[Run], runner: Runner) -> None:
    # Rows can be the same run: Table 5's last two are, in a project that has no stage 3.
    waiting = {run.fingerprint: run for run in runs if not run.finished_as()}
    for run in waiting.values():
        forget(run.name)
    runner.run({run.name: run.overrides for run in waiting.values()}, ["evaluate"])
    if edited := [run.name for run in waiting.values() if not run.finished_as()]:
        raise MridError(
            f"The code, data or parameters changed before {edited[0]} began, so the rows do not compare. "
            "Undo the change or keep it, and run the same command again."
        )


def _prepare(saved: Params, project: Params, runner: Runner) -> tuple[Counts, list[Any]]:
    """Run the stages that all rows share. Steps are counted from their tables, and they fingerprint code and data."""
    # An encoder that is trained differs between seeds, and the image features with it.
    is_shared = project.stage0.is_skipped and not project.findings.enabled
    targets = [*SHARED_STAGES, *(["encode_images"] if is_shared else [])]
    name = f"ablation-inputs-{os.getpid()}"
    forget(name)
    runner.run({name: differences(saved, project)}, targets)
    reference = list_experiments()[name]
    cohort, reversal = (json.loads(read_committed(reference, file)) for file in (paths.COHORT, paths.REVERSAL_SUMMARY))
    training, inputs = cohort["splits"]["train"], _inputs(reference)
    forget(name)
    return Counts(training["studies"], training["with_prior"], reversal["accepted"]), inputs


def _inputs(reference: str) -> list[Any]:
    pipeline, lock = (_parse(read_committed(reference, file)) for file in (paths.PIPELINE, paths.LOCK))
    outputs = [output for stage in ("code", "source") for output in lock["stages"][stage]["outs"]]
    return [pipeline, *(output["md5"] for output in outputs)]


def _fingerprint(inputs: list[Any], params: Params) -> str:
    results_depend_on = params.model_dump(exclude={"runtime": True, "reversal": set(CONNECTION_KEYS)})
    return sha256(json.dumps([inputs, results_depend_on]).encode()).hexdigest()[:10]


def _fingerprint_of(reference: str) -> str:
    return _fingerprint(_inputs(reference), check_params(_parse(read_committed(reference, paths.PARAMS))))


@cache
def _parse(text: str) -> Any:
    return YAML(typ="safe", pure=True).load(text)
