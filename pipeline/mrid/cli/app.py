"""The `mrid` command. Its modules import heavy libraries only when a command runs, so that `--help` is quick."""

import json
import subprocess
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Annotated

import typer

from mrid.cli.experiments import ablate, compare
from mrid.cli.manifest import manifest
from mrid.cli.models import evaluate, explain, predict
from mrid.cli.project import check, init, snapshot, upgrade, use
from mrid.cli.scoring import label, score
from mrid.cli.serve import serve
from mrid.cli.timeline import timeline
from mrid.errors import exit_on_error
from mrid.imports import own_process
from mrid.process import few_collections

app = typer.Typer(
    help="Report what changed between two chest X-rays. Research software, not a medical device.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks can show local variables, and so report text
)
PROJECT_COMMANDS = (manifest, init, use, upgrade, check, snapshot, ablate)
MODEL_COMMANDS = (predict, timeline, explain, serve, evaluate)
SCORING_COMMANDS = (label, score, compare)


for command in (*PROJECT_COMMANDS, *MODEL_COMMANDS, *SCORING_COMMANDS):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"mrid {version()}")
        raise typer.Exit


@app.callback()
def common_options(
    plugin: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Run this plugin first, with any values that params.yaml gives it."),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and commit.")
    ] = False,
) -> None:
    for file in plugin or []:
        from mrid.params.loading import read_params
        from mrid.plugins import use_plugin
        from mrid.workspace import Workspace

        named = read_params(Workspace.params).get("plugins") if Workspace.params.is_file() else None
        use_plugin(file, **(named or {}).get(file.stem) or {})


def main() -> None:
    own_process()
    with exit_on_error(), few_collections():
        app()


@cache
def version() -> str:
    """The release, and the commit where that is known: in a checkout, and when installed from a git URL."""
    package, checkout = distribution("mrid"), Path(__file__).resolve().parents[2]
    commit = json.loads(package.read_text("direct_url.json") or "{}").get("vcs_info", {}).get("commit_id", "")[:12]
    if (checkout / "pipeline").is_dir() and (checkout / ".git").exists():
        command = ["git", "describe", "--always", "--abbrev=12", "--exclude=*"]
        commit = subprocess.run(command, cwd=checkout, capture_output=True, text=True).stdout.strip()
    return f"{package.version} (commit {commit})" if commit else package.version
