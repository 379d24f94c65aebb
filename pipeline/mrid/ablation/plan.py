"""The experiments that a table or a change needs, and those of them that have already been run."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, NamedTuple

from mrid.ablation.experiments import Overrides, Runner, forget, list_experiments, read_committed
from mrid.ablation.rows import ROW_NAMES, Counts, Row, rg_steps, stage_steps, table_rows
from mrid.console import say
from mrid.errors import MridError
from mrid.params.loading import check_params, differences, parse_yaml, with_overrides
from mrid.params.schema import CONNECTION_KEYS, Params
from mrid.project.stages import STAGES
from mrid.training.start_from import with_parent
from mrid.workspace import Workspace

# These say how runs are made and scored, and not what is trained. So both sides of a comparison take them.
FOR_BOTH_SIDES = ("seed", "evaluate", "runtime", *(f"reversal.{key}" for key in CONNECTION_KEYS))
BASELINE, CHANGED = "baseline", "changed"
STATE_TOKENS = "state tokens and editing"


class Inputs(NamedTuple):
    """What the stages before training made of one set of parameters."""

    counts: Counts
    scored_split: dict[str, Any]
    digests: list[Any]  # of the code and the data


@dataclass(frozen=True)
class Run:
    table: int | None
    row: Row
    seed: int
    overrides: Overrides
    steps: int
    rg_steps: int
    fingerprint: str  # of the code, the data and the parameters
    additions: tuple[str, ...] = ()  # what is on that the paper's model lacks

    @property
    def name(self) -> str:
        prefix = f"table{self.table}-" if self.table else ""
        return f"{prefix}{self.row.name}-seed{self.seed}-{self.fingerprint}"

    @property
    def reference(self) -> str:
        """In git, once it has finished."""
        return list_experiments()[self.finished_as() or self.name]

    def finished_as(self) -> str | None:
        """The name of an experiment that is this run. It may be a row of another table."""
        named = {name: ref for name, ref in list_experiments().items() if name.endswith(f"-{self.fingerprint}")}
        # Each experiment copies the workspace when its turn comes, by when that may have been edited.
        return next((name for name, ref in named.items() if _fingerprint_of(ref) == self.fingerprint), None)

    def evaluation(self) -> dict[str, Any]:
        return json.loads(read_committed(self.reference, Workspace.evaluation))


def check_choice(table: int | None, rows: Sequence[str]) -> None:
    if table is None:
        if rows:
            raise MridError("--rows chooses among the rows of a table. Give its number too: 4, 5 or 6.")
        return
    if table not in ROW_NAMES:
        raise MridError(f"There is no ablation in Table {table}. Choose 4 (encoders), 5 (objectives) or 6 (reversal).")
    if unknown := [row for row in rows if row not in ROW_NAMES[table]]:
        raise MridError(f"Table {table} has no row '{unknown[0]}'. Its rows are {', '.join(ROW_NAMES[table])}.")


def plan_table(
    table: int, rows: Sequence[str], seeds: int, saved: Params, overrides: Overrides, runner: Runner
) -> list[Run]:
    """Seed by seed, so that a whole table comes first. `saved` is what `params.yaml` holds."""
    project = with_overrides(saved, overrides)
    if project.model.start_from:
        raise MridError("A parent would give every row of the table its own design. Set model.start_from to null.")
    inputs = _prepare(saved, project, runner)
    chosen = table_rows(table, project, inputs.counts, rows)
    if not inputs.counts.pairs:
        say("No training study has a prior, so every row leaves MIDM out.")
    return [
        _run(table, row, seed, saved, row.apply(project, inputs.counts), inputs)
        for seed in range(project.seed, project.seed + seeds)
        for row in chosen
    ]


def plan_change(seeds: int, saved: Params, overrides: Overrides, runner: Runner) -> list[Run]:
    """The project as it is and with the overrides, seed by seed. Unlike a table's rows, each keeps its own steps."""
    changed = with_overrides(saved, overrides)
    shared = {key: value for key, value in differences(saved, changed).items() if _is_for_both_sides(key)}
    baseline = with_overrides(saved, shared)
    if not (change := differences(baseline, changed)):
        raise MridError(
            "There is no change to test. Give a table's number (4, 5 or 6), or --set KEY=VALUE with a value that "
            "params.yaml does not have already. `seed`, `evaluate` and `runtime` apply to both sides."
        )
    running = differences(*(with_parent(params, Workspace.here()) for params in (baseline, changed)))
    if settled := [key for key in change if key not in running]:
        raise MridError(
            f"model.start_from settles {', '.join(settled)}, so both sides would run with the same value. "
            f"{Workspace.inherited} has the parent's values. Test another change, or set model.start_from to null."
        )
    if "data.lexicon" in change:
        raise MridError("The lexicon decides how reports are scored, so runs with two lexicons cannot be compared.")
    before, after = (_prepare(saved, params, runner) for params in (baseline, changed))
    if before.scored_split != after.scored_split:
        raise MridError(
            f"This change alters the studies or labels of the {changed.evaluate.split} split, so the two sides would "
            "be scored on different data. Put it in params.yaml, and test changes that leave that split as it is."
        )
    description = ", ".join(f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in change.items())
    sides = (Row(BASELINE, "The project as it is"), baseline, before), (Row(CHANGED, description), changed, after)
    return [
        _run(None, row, seed, saved, params, inputs)
        for seed in range(changed.seed, changed.seed + seeds)
        for row, params, inputs in sides
    ]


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


def _is_for_both_sides(key: str) -> bool:
    return key in FOR_BOTH_SIDES or key.partition(".")[0] in FOR_BOTH_SIDES


def _run(table: int | None, row: Row, seed: int, saved: Params, params: Params, inputs: Inputs) -> Run:
    params = with_overrides(params, {"seed": seed})
    running = with_parent(params, Workspace.here())
    budget = sum(stage_steps(running, inputs.counts).values()), rg_steps(running, inputs.counts)
    fingerprint = _fingerprint(inputs.digests, params)
    return Run(table, row, seed, differences(saved, params), *budget, fingerprint, _additions(running))


def _additions(params: Params) -> tuple[str, ...]:
    findings = params.findings
    is_on = {
        "an image encoder trained with finding heads": findings.enabled,
        STATE_TOKENS: findings.enabled and findings.state_tokens,
        "the comparison start": params.model.comparison_start,
        "a decoder other than the shared stack": bool(params.model.decoder),
        "clinical context": params.model.reads_clinical_context,
        "dropping of repeated sentences": params.generate.unique_sentences,
    }
    return tuple(name for name in is_on if is_on[name])


def _prepare(saved: Params, project: Params, runner: Runner) -> Inputs:
    """Run the stages that all rows share. Steps are counted from their tables, and they fingerprint code and data."""
    # An encoder that is trained differs between seeds, and the image features with it.
    is_shared = project.stage0.is_skipped and not project.findings.enabled
    targets = [name for name, stage in STAGES.items() if stage.is_shared] + ["encode_images"] * is_shared
    name = f"ablation-inputs-{os.getpid()}"
    forget(name)
    runner.run({name: differences(saved, project)}, targets)
    reference = list_experiments()[name]
    summaries = Workspace.cohort, Workspace.reversal_summary, Workspace.labels_summary
    cohort, reversal, labels = (json.loads(read_committed(reference, file)) for file in summaries)
    training, digests = cohort["splits"]["train"], _digests(reference)
    forget(name)
    counts = Counts(training["studies"], training["with_prior"], reversal["accepted"])
    split = project.evaluate.split
    return Inputs(counts, cohort["splits"][split] | {"labels": labels["splits"].get(split)}, digests)


def _digests(reference: str) -> list[Any]:
    pipeline, lock = (parse_yaml(read_committed(reference, file)) for file in (Workspace.pipeline, Workspace.lock))
    outputs = [output for stage in ("code", "source") for output in lock["stages"][stage]["outs"]]
    return [pipeline, *(output["md5"] for output in outputs)]


def _fingerprint(digests: list[Any], params: Params) -> str:
    results_depend_on = params.model_dump(exclude={"runtime": True, "reversal": set(CONNECTION_KEYS)})
    return sha256(json.dumps([digests, results_depend_on]).encode()).hexdigest()[:10]


def _fingerprint_of(reference: str) -> str:
    return _fingerprint(_digests(reference), check_params(parse_yaml(read_committed(reference, Workspace.params))))
