"""The commands that use a trained model: `predict`, `explain` and `evaluate`."""

import json
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from mrid.errors import MridError
from mrid.params.schema import DateOrder, Device
from mrid.workspace import Workspace

if TYPE_CHECKING:
    from mrid.inference.priors import Prior

MODEL = "A model's folder, its Hugging Face id, or starter. By default models/final, or starter where there is none."
ModelOption = Annotated[str | None, typer.Option(help=MODEL)]
UnfamiliarOption = Annotated[
    bool,
    typer.Option("--allow-unfamiliar", help="Answer for a film that is unlike the training films, with a caution."),
]
DeviceOption = Annotated[Device, typer.Option(help="auto takes a GPU if there is one.")]

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".gz", ".parquet", ".json", ".jsonl")

# The stages' messages name keys of params.yaml, and there is none here.
PARAMETER = re.compile(
    r"`?\b(?:data|evaluate)\.(date_order|max_unreadable|progression_labels|lexicon|chexbert_base|chexbert)\b`?"
)


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Each warning as a line on standard error, with no source code, whatever PYTHONWARNINGS says."""
    from mrid.console import say
    from mrid.inference.cautions import MridWarning

    with warnings.catch_warnings(action="always", category=MridWarning):
        warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
        yield


def predict(
    image: Annotated[Path, typer.Argument(help="A JPEG, PNG or DICOM film; or, with --output, a manifest of many.")],
    prior: Annotated[
        list[Path] | None,
        typer.Option(help="The same patient's earlier film. Repeat it for more: latest first, unless dated."),
    ] = None,
    model: ModelOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole answer as JSON.")] = False,
    output: Annotated[Path | None, typer.Option(help="The CSV file for a manifest's predictions.")] = None,
    date_order: Annotated[DateOrder | None, typer.Option(help="If a manifest's dates could be either.")] = None,
    device: DeviceOption = "auto",
    date: Annotated[str | None, typer.Option(help="When the film was taken: 2024-03-31 or 2024-03-31T14:05.")] = None,
    prior_date: Annotated[list[str] | None, typer.Option(help="Likewise, one for each --prior.")] = None,
    prior_report: Annotated[Path | None, typer.Option(help="A text file with the latest prior's report.")] = None,
    indication: Annotated[str | None, typer.Option(help="Why the film was asked for.")] = None,
    allow_unfamiliar: UnfamiliarOption = False,
) -> None:
    """Write the report for a film and, given its prior, say how each finding has changed."""
    from mrid.console import say
    from mrid.images.decode import check_file
    from mrid.privacy import guard

    originals = guard(image, *(prior or ()), prior_report)
    if output or image.suffix.lower() in TABLE_SUFFIXES:
        output = _check_manifest_options(
            image, output, prior or as_json or date or prior_date or prior_report or indication
        )
        originals.prepare(output, "--output")
    else:
        for file in (image, *(prior or ())):
            check_file(file)  # before the seconds that loading takes

    from mrid import load
    from mrid.tables.writer import write_table

    priors = _priors(prior or [], prior_date or [], prior_report)
    with plain_warnings():
        loaded = load(model, device=device, allow_unfamiliar=allow_unfamiliar)
        if output:
            table = loaded.predict_manifest(image, date_order=date_order)
            originals.add_listed(image.parent, table["image"])
            with originals.writing(output):
                write_table(output, table)
            answered = table[table["refused"] == ""]
            with_prior = answered["prior_image"].count()
            say(f"Wrote {len(answered):,} reports to {output}, {with_prior:,} of them with a prior.")
        else:
            prediction = loaded.predict(image, priors, date=date, indication=indication)
            print(json.dumps(asdict(prediction), indent=2) if as_json else prediction)


def _priors(files: list[Path], dates: list[str], report_file: Path | None) -> list["Prior"]:
    from mrid.inference.priors import Prior

    if (dates and len(dates) != len(files)) or (report_file and not files):
        raise MridError("Give one --prior-date for each --prior, or none. --prior-report needs a --prior too.")
    try:
        report = report_file.read_text(encoding="utf-8-sig") if report_file else None
    except (OSError, UnicodeDecodeError) as error:
        raise MridError(f"--prior-report {report_file} is not a text file in UTF-8 ({type(error).__name__}).") from None
    # The dates say which is the latest, and only its report is read.
    return [Prior(file, date, report) for file, date in zip_longest(files, dates)]


def _check_manifest_options(manifest: Path, output: Path | None, for_one_film: object) -> Path:
    if manifest.suffix.lower() not in (*TABLE_SUFFIXES, ".txt"):
        raise MridError(
            f"--output is for a .csv or .xlsx manifest, which {manifest.name} is not. For a film, use --json."
        )
    if for_one_film:
        raise MridError("--prior and --json are for a single film, as are dates and notes. A manifest gives its own.")
    if not output or output.suffix.lower() != ".csv" or output.is_dir():
        raise MridError("A manifest's predictions go to a CSV file. Name one, as in --output predictions.csv.")
    return output


def explain(
    image: Annotated[Path, typer.Argument(help="The current film: JPEG, PNG or DICOM.")],
    prior: Annotated[Path, typer.Option(help="The same patient's earlier film.")],
    model: ModelOption = None,
    output: Annotated[Path, typer.Option(help="The figure: PNG, JPEG, PDF or SVG.")] = Path("explanation.png"),
    device: DeviceOption = "auto",
    allow_unfamiliar: UnfamiliarOption = False,
) -> None:
    """Draw where the model looks, and how reversing, occluding, moving or brightening the pair changes its answer."""
    from mrid import load
    from mrid.console import say
    from mrid.inference.explanation import AS_GIVEN
    from mrid.inference.figure import check_figure_path, save_figure
    from mrid.privacy import guard

    check_figure_path(output)
    guard(image, prior).prepare(output, "--output")
    with plain_warnings():
        explanation = load(model, device=device, allow_unfamiliar=allow_unfamiliar).explain(image, prior)
        save_figure(explanation, output)
    print(explanation.as_given.prediction)
    print(f"\n{'Trial':<12}{'Report':<10}Largest change in a probability")
    for name, trial in explanation.trials.items():
        if name != AS_GIVEN:
            same = trial.prediction.report == explanation.as_given.prediction.report
            print(f"{name:<12}{'same' if same else 'differs':<10}{explanation.largest_shift(name):.2f}")
    say(f"Drew {output}. It shows the films, so keep it where they may be kept.")


def evaluate(
    manifest: Annotated[Path, typer.Argument(help="A manifest, or the folder of a dataset that mrid knows.")],
    output: Annotated[Path, typer.Option(metavar="DIR", help="A new folder, or an earlier evaluation to replace.")],
    model: ModelOption = None,
    split: Annotated[
        Literal["val", "test", "all"] | None, typer.Option(help="The patients to score, if the data has splits.")
    ] = None,
    progression_labels: Annotated[Path | None, typer.Option(help="A table of your own progression labels.")] = None,
    lexicon: Annotated[Path | None, typer.Option(help="Read the reports with this lexicon, not the model's.")] = None,
    date_order: Annotated[DateOrder | None, typer.Option(help="If the manifest's dates could be either.")] = None,
    max_unreadable: Annotated[
        float, typer.Option(min=0, max=1, help="The share of images that may be missing or damaged.")
    ] = 0.01,
    chexbert: Annotated[str | None, typer.Option(help="Label the findings with CheXbert, by path or hub id.")] = None,
    chexbert_base: Annotated[str | None, typer.Option(help="A local copy of bert-base-uncased for it.")] = None,
    meteor: Annotated[bool, typer.Option(help="METEOR needs Java.")] = True,
    device: DeviceOption = "auto",
) -> None:
    """Score a model on your own cohort, with the pipeline's controls, intervals and run reports."""
    from mrid import evaluate as evaluate_model
    from mrid.console import say
    from mrid.params.loading import flatten

    try:
        metrics, cautions = evaluate_model(
            manifest,
            output,
            model,
            split=split,
            progression_labels=progression_labels,
            lexicon=lexicon,
            date_order=date_order,
            max_unreadable=max_unreadable,
            chexbert=chexbert,
            chexbert_base=chexbert_base,
            meteor=meteor,
            device=device,
        )
    except MridError as error:
        message = PARAMETER.sub(lambda key: f"--{key[1].replace('_', '-')}", str(error))
        raise MridError(re.sub(r"`?\bdata\.path\b`?", "MANIFEST", message)) from None

    for key, value in flatten(metrics):
        print(f"{key:<32}{f'{value:.3f}' if isinstance(value, float) else value}")
    for caution in cautions:
        say(f"Warning: {caution}")
    page = output / Workspace.private_report / "index.html"
    say(f"Open {page}. Of all in {output}, share only {Workspace.public_report}.")
