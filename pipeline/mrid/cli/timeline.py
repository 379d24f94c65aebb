"""`mrid timeline`: a manifest's predictions, patient by patient."""

from pathlib import Path
from typing import Annotated

import typer

from mrid.cli.models import DeviceOption, ModelOption, UnfamiliarOption, plain_warnings
from mrid.imports import importing
from mrid.params.schema import DateOrder


def timeline(
    manifest: Annotated[Path, typer.Argument(help="A table of films: patient_id, image, and a date or an order.")],
    output: Annotated[Path, typer.Option(metavar="DIR", help="A new folder, or an earlier timeline to replace.")],
    model: ModelOption = None,
    date_order: Annotated[DateOrder | None, typer.Option(help="If the manifest's dates could be either.")] = None,
    device: DeviceOption = "auto",
    allow_unfamiliar: UnfamiliarOption = False,
) -> None:
    """Follow each patient over time: a page with the films, each finding's course and the reports, and a table."""
    from mrid.console import say
    from mrid.privacy import guard
    from mrid.project.results_folder import check_folder, replacing_results

    originals = guard(manifest)
    check_folder(output, "timeline")  # before the seconds that loading takes

    with importing():
        from mrid.inference.loading import load_predictor
        from mrid.inference.manifest import predict_listed, read_listed
        from mrid.inference.timeline import TABLE, write_timelines

    with plain_warnings():
        predictor = load_predictor(model, device, allow_unfamiliar=allow_unfamiliar)
        source = read_listed(predictor.bundle, manifest, date_order)
        originals.add_listed(source.image_root, source.images["path"])
        with replacing_results(output.resolve(), originals, "timeline") as folder:
            originals.check(output / TABLE, "--output")
            predictions, notes = predict_listed(predictor, source, manifest)
            for note in notes:
                say(f"Warning: {note}")
            pages = write_timelines(folder, predictor, predictions, source, manifest)
    say(
        f"Wrote {pages:,} {'page' if pages == 1 else 'pages'} to {output}. {TABLE} there names each patient's page. "
        "They show the films, so keep them where those may be kept."
    )
