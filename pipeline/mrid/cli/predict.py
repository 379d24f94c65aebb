"""`mrid predict`: a report for your own films."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from mrid.errors import MridError
from mrid.project import paths

if TYPE_CHECKING:
    from mrid.inference.prediction import Prediction

DEFAULT_MODEL = paths.FINAL_MODEL.as_posix()
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".gz")

ModelOption = Annotated[str, typer.Option(help="A model's folder, or its Hugging Face id.")]
DeviceOption = Annotated[Literal["auto", "cpu", "cuda"], typer.Option(help="auto takes a GPU if there is one.")]


def predict(
    image: Annotated[Path, typer.Argument(help="A JPEG, PNG or DICOM film; or, with --output, a manifest of many.")],
    prior: Annotated[Path | None, typer.Option(help="The same patient's earlier film.")] = None,
    model: ModelOption = DEFAULT_MODEL,
    as_json: Annotated[bool, typer.Option("--json", help="Print report and progression as JSON.")] = False,
    output: Annotated[Path | None, typer.Option(help="The CSV file for a manifest's predictions.")] = None,
    date_order: Annotated[
        Literal["day_first", "month_first"] | None, typer.Option(help="If a manifest's dates could be either.")
    ] = None,
    device: DeviceOption = "auto",
) -> None:
    """Write the report for a film and, given its prior, say how each finding has changed."""
    from mrid.console import say
    from mrid.images.reader import check_file

    if output or image.suffix.lower() in TABLE_SUFFIXES:
        output = _check_manifest_options(image, output, prior or as_json)
    else:
        for file in filter(None, (image, prior)):
            check_file(file)  # before the seconds that loading takes

    from mrid.inference.api import load
    from mrid.tables.writer import write_table

    with plain_warnings():
        loaded = load(model, device=device)
        if output:
            table = loaded.predict_manifest(image, date_order=date_order)
            write_table(output, table)
            say(f"Wrote {len(table):,} reports to {output}, {table['prior_image'].count():,} of them with a prior.")
        else:
            prediction = loaded.predict(image, prior)
            print(json.dumps(asdict(prediction), indent=2) if as_json else describe(prediction))


def describe(prediction: "Prediction") -> str:
    from mrid.text.vocabulary import DIRECTIONS

    lines = [prediction.report]
    if prediction.progression:
        lines += ["", f"{'If in either film':<18}" + "".join(f"{direction:>11}" for direction in DIRECTIONS)]
    for finding, row in prediction.progression.items():
        lines.append(f"{finding:<18}" + "".join(f"{probability:>11.2f}" for probability in row.values()))
    return "\n".join(lines)


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Each warning as a line on standard error, with no source code, whatever PYTHONWARNINGS says."""
    from mrid.console import say
    from mrid.inference.cautions import MridWarning

    with warnings.catch_warnings(action="always", category=MridWarning):
        warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
        yield


def refuse_overwriting(output: Path, *inputs: Path) -> None:
    if output.exists() and any(file.exists() and output.samefile(file) for file in inputs):
        raise MridError(f"--output {output} would overwrite the input. Choose another file.")


def _check_manifest_options(manifest: Path, output: Path | None, for_one_film: object) -> Path:
    if manifest.suffix.lower() not in (*TABLE_SUFFIXES, ".txt"):
        raise MridError(
            f"--output is for a .csv or .xlsx manifest, which {manifest.name} is not. For a film, use --json."
        )
    if for_one_film:
        raise MridError(
            "--prior and --json are for a single film. A manifest gives its own priors, and writes a table."
        )
    if not output or output.suffix.lower() != ".csv" or output.is_dir():
        raise MridError("A manifest's predictions go to a CSV file. Name one, as in --output predictions.csv.")
    refuse_overwriting(output, manifest)
    return output
