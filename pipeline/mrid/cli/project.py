"""The commands that make and look after a project: `init`, `use`, `upgrade`, `check` and `snapshot`."""

import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mrid.errors import MridError
from mrid.locations import STARTER
from mrid.workspace import Workspace

if TYPE_CHECKING:
    from mrid.params.schema import Params

PRESET_HELP = "demo, cpu, smoke, openi, nih, gpu or paper."
Data = Annotated[Path | None, typer.Option(help="A manifest, or the folder of a dataset that mrid knows.")]
Assignments = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a parameter.")]

RUN_HELP = "Which run, if there are several: a stage, or a folder's name in .mrid/resume."


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    preset: Annotated[
        str | None, typer.Option(help=f"{PRESET_HELP} By default, cpu with --data and demo without.")
    ] = None,
    data: Data = None,
    assignments: Assignments = None,
) -> None:
    """Make a git and DVC project that runs on the installed package."""
    from mrid.params.schema import PHANTOM
    from mrid.project import repository
    from mrid.project.settings import preset_text, rewrite

    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise MridError(f"{folder} exists and is not an empty folder. Choose another name.")
    repository.require_git()
    preset = preset or ("cpu" if data and str(data) != PHANTOM else "demo")
    params = _choose(folder.resolve(), preset, data, assignments, {})
    folder.mkdir(parents=True, exist_ok=True)
    repository.copy_template(folder)
    (folder / Workspace.params).write_text(rewrite(preset_text("demo"), params)[0], encoding="utf-8")
    repository.start_repository(folder)
    print(f"Made {folder} with the {preset} preset. In it, run `mrid check` and `dvc repro`.")


def use(
    preset: Annotated[str, typer.Argument(help=PRESET_HELP)],
    data: Data = None,
    assignments: Assignments = None,
    reset: Annotated[
        bool, typer.Option("--reset", help="Also reset the values that you set, except under data.")
    ] = False,
) -> None:
    """Switch params.yaml to a preset, keeping its comments and the values that you set."""
    from mrid.files import write_text
    from mrid.params.loading import read_params
    from mrid.project.settings import own_values, preset_text, rewrite

    require_project()
    saved = read_params(Workspace.params) if Workspace.params.is_file() else {}
    own = own_values(saved) if isinstance(saved, dict) else {}
    kept = {key: value for key, value in own.items() if not reset or key.startswith("data.")}
    params = _choose(Path.cwd().resolve(), preset, data, assignments, kept)
    old = Workspace.params.read_text(encoding="utf-8-sig") if Workspace.params.is_file() else preset_text("demo")
    text, changed = rewrite(old, params)
    write_text(Workspace.params, text)
    print(f"{Workspace.params} now has the {preset} preset. Changed: {', '.join(changed) or 'nothing'}.")
    if same := [key for key in kept if key not in changed]:
        print(f"Kept your {', '.join(same)}. --reset resets all but those under data.")


def upgrade() -> None:
    """Bring a project made by an earlier mrid up to this one. Your values and edited files are kept."""
    from mrid.project.upgrade import project

    require_project(may_be_outdated=True)
    notes = project.upgrade()
    print(
        *notes,
        "Review the changes with `git diff`, then run `dvc repro`." if notes else "The project is up to date.",
        sep="\n",
    )


def require_project(may_be_outdated: bool = False) -> None:
    from mrid.project.upgrade.pipeline import is_format_1

    if not Workspace.pipeline.is_file():
        raise MridError(
            f"There is no {Workspace.pipeline} here. Go to a project's folder, or make one with `mrid init`."
        )
    if not may_be_outdated and is_format_1():
        raise MridError("An earlier mrid made this project. Run `mrid upgrade`, which keeps your values.")


def open_project(overrides: Mapping[str, Any] | None = None) -> "Params":
    """The saved parameters, with the plugins in use that they name once overridden."""
    from mrid.params.loading import load_params, with_overrides
    from mrid.plugins import use_project_plugins

    require_project()
    saved = load_params(Workspace.params)
    use_project_plugins(with_overrides(saved, overrides or {}))
    return saved


def _choose(
    root: Path, preset: str, data: Path | None, assignments: list[str] | None, kept: dict[str, Any]
) -> "Params":
    """The parameters, once their data is known to be usable."""
    from mrid.params.loading import parse_overrides
    from mrid.params.schema import DATA_KEYS, PHANTOM
    from mrid.plugins import use_project_plugins
    from mrid.project.privacy import ignore_named_data, refuse_loose_data
    from mrid.project.settings import preset_params
    from mrid.sources.load import inspect_source, load_dataset
    from mrid.training.start_from import with_parent

    overrides = parse_overrides(assignments or []) | ({"data.path": str(data)} if data else {})
    for key, value in overrides.items():
        is_data = key.removeprefix("data.") in (*DATA_KEYS, "lexicon") or key == "evaluate.annotation"
        if isinstance(value, str) and is_data and value != PHANTOM:
            overrides[key] = _as_saved(value, root)
        elif isinstance(value, str) and _names_local_weights(key, value):
            overrides[key] = str(Path(value).expanduser().resolve())
    params = preset_params(preset, kept | overrides)
    use_project_plugins(params, root)
    data_params = with_parent(params, Workspace(root)).data
    ignore_named_data(root, params)
    if params.data.path == PHANTOM:
        print(inspect_source(params.data, root).description)
    else:
        dataset = load_dataset(data_params, root)
        print(dataset.found.description)
        refuse_loose_data(root, dataset.source)
        dataset.require_split(params.evaluate.split)
    return params


def _as_saved(value: str, root: Path) -> str:
    """Relative inside the project, so that a copy reads its own data, and absolute outside, so that a copy finds it."""
    from mrid.params.schema import PHANTOM

    given = Path(value).expanduser()
    for path in (Path(os.path.normpath(given.absolute())), given.resolve()):
        if path.is_relative_to(root):
            relative = path.relative_to(root).as_posix()
            return f"./{relative}" if relative == PHANTOM else relative
    return str(given.resolve())


def _names_local_weights(key: str, value: str) -> bool:
    may_be_a_path = (key == "model.start_from" and value != STARTER) or (
        key.startswith(("model.", "evaluate.")) and "/" in value
    )
    return may_be_a_path and Path(value).expanduser().exists()


def check(
    steps: Annotated[bool, typer.Option(help="Also run every stage on a few patients, and time it.")] = True,
) -> None:
    """List every problem with its fix. Then take a few steps of each stage, and estimate the run's time and memory."""
    from mrid.project.check.checks import Checks, run_checks
    from mrid.project.privacy import ignore_named_data
    from mrid.project.repository import mend_locks
    from mrid.project.upgrade.pipeline import require_current
    from mrid.training.start_from import with_parent

    workspace = Workspace.here()
    params, problems = with_parent(open_project(), workspace), 0
    require_current(workspace)
    mend_locks(workspace.project)
    ignore_named_data(workspace.project, params)
    checks = Checks(params, workspace)
    for outcome in run_checks(checks.all()):
        message = outcome.message.replace("\n", "\n" + " " * 24)
        print(f"{'ok' if outcome.ok else 'PROBLEM':<9}{outcome.subject:<15}{message}", flush=True)
        problems += not outcome.ok
    if problems:
        raise MridError(f"{problems} of the checks failed. Each says above what to do.")
    if steps:
        from mrid.project.check.rehearsal import rehearse

        print("\nRunning every stage on a few patients. The times are for a whole run.", flush=True)
        if not rehearse(params, workspace, checks.dataset, checks.reading_seconds):
            raise typer.Exit(1)


def snapshot(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    run: Annotated[str | None, typer.Option(metavar="NAME", help=RUN_HELP)] = None,
) -> None:
    """Make a model from the latest checkpoint of a running or stopped stage, without disturbing it."""
    from mrid.console import duration
    from mrid.privacy import guard
    from mrid.training.resume import latest_checkpoint

    open_project()
    output = folder.expanduser().resolve()
    if output.exists() and (output.is_file() or any(output.iterdir())):
        raise MridError(f"{folder} exists and is not an empty folder. Choose another name.")
    checkpoint = latest_checkpoint(Workspace.here(), run)
    from mrid.training.checkpoint import write_snapshot

    originals = guard(checkpoint)
    originals.prepare(output, "the model to")
    try:
        age = max(time.time() - checkpoint.stat().st_mtime, 0)
        with originals.writing(output):
            moment = write_snapshot(checkpoint, output)
    except (OSError, MridError):
        if checkpoint.exists():
            raise
        raise MridError("The stage finished meanwhile, and its checkpoint is gone. Its model is in models.") from None
    print(f"{folder} is {moment}, as it was {duration(age)} ago. Try it with `mrid predict --model {folder}`.")
