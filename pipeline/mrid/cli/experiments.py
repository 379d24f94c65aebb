"""The commands that set runs against each other: `compare` and `ablate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mrid.cli.project import Assignments, open_project
from mrid.errors import MridError
from mrid.workspace import Workspace

if TYPE_CHECKING:
    from mrid.ablation.plan import Run
    from mrid.evaluation.runs.statistics import RunStatistics

_RUN = "A project folder (`.` is this one), or a git revision or DVC experiment of this project."
_TABLE = "The paper's table: 4 (encoders), 5 (objectives and curriculum) or 6 (reversal). Without one, --set is tested."


def compare(
    run_a: Annotated[str, typer.Argument(help=f"The baseline. {_RUN}")],
    run_b: Annotated[str, typer.Argument(help="The run to set against it, named in the same way.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print every metric as JSON.")] = False,
    resamples: Annotated[int, typer.Option(min=1, help="Bootstrap resamples.")] = 1000,
    seed: Annotated[int, typer.Option(min=0, help="Seed of the bootstrap.")] = 0,
) -> None:
    """Compare two runs on the same patients. To learn whether a setting helps, use `mrid ablate --set` instead."""
    from mrid.evaluation.bootstrap import Bootstrap
    from mrid.evaluation.runs.comparison import RunComparison

    comparison = RunComparison(_load_run(run_a), _load_run(run_b), Bootstrap(resamples, seed))
    if as_json:
        print(json.dumps(comparison.as_json(), indent=2))
    else:
        print(f"A: {run_a}\nB: {run_b}")
        comparison.print()


def ablate(
    table: Annotated[int | None, typer.Argument(help=_TABLE)] = None,
    seeds: Annotated[
        int, typer.Option(min=1, help="Runs of each setting, counting up from the project's seed. Use 3 or more.")
    ] = 1,
    rows: Annotated[str, typer.Option(help="Only these rows of the table, such as a,c or a,mrid.")] = "",
    jobs: Annotated[int, typer.Option(min=1, help="Experiments to run at once. They share the same devices.")] = 1,
    assignments: Assignments = None,
    out: Annotated[Path, typer.Option(help="Where the CSV and LaTeX go.")] = Path("reports/ablations"),
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Prepare the data and list each run's overrides.")] = False,
) -> None:
    """Test a change, or run one of the paper's tables, as DVC experiments over seeds. Run it again to continue."""
    from mrid.ablation.experiments import Runner
    from mrid.ablation.finished import FinishedRuns
    from mrid.ablation.plan import check_choice, finish_runs, plan_change, plan_table
    from mrid.ablation.results import ChangeResults, TableResults
    from mrid.evaluation.bootstrap import Bootstrap
    from mrid.params.loading import parse_overrides, with_overrides

    chosen = rows.lower().replace(",", " ").split()
    check_choice(table, chosen)
    overrides = parse_overrides(assignments or [])
    saved, runner = open_project(overrides), Runner(jobs)
    if table is None:
        runs = plan_change(seeds, saved, overrides, runner)
    else:
        runs = plan_table(table, chosen, seeds, saved, overrides, runner)
    if dry_run:
        for run in runs:
            state = "finished" if run.finished_as() else "to run"
            print(f"{run.name} ({run.row.description}; {run.steps:,} steps, {run.rg_steps:,} with RG; {state})")
            print(" ", *(f"-S {key}={json.dumps(value)}" for key, value in run.overrides.items()))
        return
    finish_runs(runs, runner)
    project = with_overrides(saved, overrides)
    finished = FinishedRuns(runs, _read_scores, Bootstrap(project.evaluate.resamples, project.seed))
    results = ChangeResults(finished) if table is None else TableResults(table, finished)
    results.print()
    print(f"Wrote {', '.join(map(str, results.write(out)))}.")


def _read_scores(run: "Run") -> "RunStatistics":
    reference = run.reference
    try:
        return _load_run(reference)
    except MridError as error:
        name = run.finished_as()
        raise MridError(
            f"The scores of the experiment {name} cannot be read from DVC's cache. Fetch them with `dvc exp pull`, "
            f"or have it made again: `dvc exp remove {name}`, and then the same command."
        ) from error


def _load_run(run: str) -> "RunStatistics":
    from mrid.evaluation.runs.statistics import STATISTICS_FILE, RunStatistics

    file = Workspace.scores / STATISTICS_FILE
    folder = Path(run).expanduser()
    if (folder / file).is_file():
        content = (folder / file).read_bytes()
    elif (folder / Workspace.params).is_file():
        raise MridError(f"The project in {run} has no {file}. Run `dvc repro` or `dvc pull` there first.")
    else:
        content = _read_revision(run, file)
    try:
        return RunStatistics.from_bytes(content)
    except (ValueError, KeyError, TypeError, OSError) as error:
        raise MridError(f"{file} of {run} is damaged. Run `dvc repro --force --single-item evaluate` there.") from error


def _read_revision(revision: str, file: Path) -> bytes:
    import dvc.api
    from dvc.exceptions import DvcException, NotDvcRepoError
    from dvc.scm import SCMError
    from dvc_data.index.index import DataIndexDirError

    try:
        return dvc.api.read(file.as_posix(), rev=revision, mode="rb")
    except (NotDvcRepoError, SCMError) as error:
        raise MridError(
            f"{revision} is not a project folder, nor a git revision or experiment of a project in this folder. "
            "`dvc exp list` names the experiments."
        ) from error
    except (DvcException, DataIndexDirError, OSError) as error:
        raise MridError(
            f"{file} of {revision} is not in DVC's cache or remote. Reproduce that revision, or fetch its outputs "
            "with `dvc fetch --all-commits` or `dvc exp pull`."
        ) from error
