"""`mrid ablate`: one of the paper's ablation tables, from this project's parameters."""

import json
from pathlib import Path
from typing import Annotated

import typer

from mrid.cli.project import Assignments, open_project


def ablate(
    table: Annotated[int, typer.Argument(help="4 (encoders), 5 (objectives and curriculum) or 6 (reversal).")],
    seeds: Annotated[int, typer.Option(min=1, help="Runs of each row, counting up from the project's seed.")] = 1,
    rows: Annotated[str, typer.Option(help="Only these rows, such as a,c or a,mrid.")] = "",
    jobs: Annotated[int, typer.Option(min=1, help="Experiments to run at once. They share the same devices.")] = 1,
    assignments: Assignments = None,
    out: Annotated[Path, typer.Option(help="Where the CSV and LaTeX go.")] = Path("reports/ablations"),
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Prepare the data and list each run's overrides.")] = False,
) -> None:
    """Run a table's rows as DVC experiments, and print the results beside the paper's. Run it again to continue."""
    from mrid.ablation.experiments import Runner
    from mrid.ablation.plan import check_choice, finish_runs, plan_runs
    from mrid.ablation.results import Results
    from mrid.project.settings import parse_overrides

    chosen = rows.lower().replace(",", " ").split()
    check_choice(table, chosen)
    overrides = parse_overrides(assignments or [])
    saved, runner = open_project(overrides), Runner(jobs)
    runs = plan_runs(table, chosen, seeds, saved, overrides, runner)
    if dry_run:
        for run in runs:
            state = "finished" if run.finished_as() else "to run"
            print(f"{run.name} ({run.row.description}; {run.steps:,} steps, {run.rg_steps:,} with RG; {state})")
            print(" ", *(f"-S {key}={json.dumps(value)}" for key, value in run.overrides.items()))
        return
    finish_runs(runs, runner)
    results = Results(runs)
    results.print()
    print(f"Wrote {', '.join(map(str, results.write(out)))}.")
