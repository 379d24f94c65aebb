"""The `mrid` command. Its modules import heavy libraries only when a command runs, so that `--help` is quick."""

import typer

from mrid.cli.ablate import ablate
from mrid.cli.check import check
from mrid.cli.compare import compare
from mrid.cli.explain import explain
from mrid.cli.label import label
from mrid.cli.predict import predict
from mrid.cli.project import init, use
from mrid.cli.score import score
from mrid.cli.serve import serve
from mrid.errors import exit_on_error

app = typer.Typer(
    help="Report what changed between two chest X-rays. Research software, not a medical device.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks can show local variables, and so report text
)
for command in (init, use, check, ablate, predict, explain, serve, label, score, compare):
    app.command()(command)


def main() -> None:
    with exit_on_error():
        app()
