"""`mrid manifest`: from a folder of DICOM files and a sheet of reports to a manifest."""

from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from mrid.errors import MridError
from mrid.files import digest_contents, write_text
from mrid.workspace import Workspace


def manifest(
    dicom_dir: Annotated[Path, typer.Argument(help="A folder of DICOM files, with any names and subfolders.")],
    output: Annotated[Path, typer.Option(help="The CSV file to write.")],
    reports: Annotated[Path | None, typer.Option(help="A sheet of reports, such as a .csv or .xlsx file.")] = None,
    key: Annotated[str | None, typer.Option(help="The sheet's column of accession numbers.")] = None,
    text: Annotated[
        list[str] | None,
        typer.Option(help="The sheet's column of reports, if its name is unusual. Repeat it for more."),
    ] = None,
) -> None:
    """List a hospital's chest films by their DICOM headers, and join their reports by accession number."""
    if not dicom_dir.is_dir():
        raise MridError(f"{dicom_dir} is not a folder. Name the folder of DICOM files; if it is an archive, unpack it.")
    if bool(reports) != bool(key) or (text and not reports):
        raise MridError("Give the sheet as --reports and its column of accession numbers as --key, or neither.")
    if output.suffix.lower() != ".csv" or output.is_dir():
        raise MridError("The manifest goes to a CSV file. Name one, as in --output manifest.csv.")
    if (dicom_dir / Workspace.pipeline).is_file():
        raise MridError(f"{dicom_dir} is a project, and git would take films that lie loose in it. Name their folder.")

    from mrid.console import say
    from mrid.privacy import guard
    from mrid.sources.export.manifest import read_export
    from mrid.sources.export.sheet import read_sheet
    from mrid.tables.writer import write_table

    originals, details = guard(dicom_dir, reports), output.with_suffix(".details.csv")
    # What this command last wrote, by which it knows a manifest that nobody has edited.
    receipt = output.with_name(f".{output.name}.sha256")
    for file in (output, details, receipt):
        originals.prepare(file, "--output")
    _refuse_if_edited(output, receipt)
    sheet = read_sheet(reports, key, text or ()) if reports and key else None
    export = read_export(dicom_dir, sheet, output.parent, ignored=[reports or output, output, details, receipt])
    originals.add_listed(dicom_dir, export.files)
    _refuse_if_edited(output, receipt)  # Reading may have taken hours.
    if not export.problem and output.exists() and not receipt.exists():
        copy = next(file for n in count(1) if not (file := output.with_suffix(f".before-{n}.csv")).exists())
        originals.prepare(copy, "--output")
        output.replace(copy)
        say(f"Kept the earlier {output} as {copy}. Carry over any edits that you made to it.")
    with originals.writing(output, details, receipt):
        write_table(details, export.ledger.table())
        if not export.problem:
            write_table(output, export.manifest)
            write_text(receipt, digest_contents([output]))

    read = f"Read {len(export.files):,} files"
    if sheet:
        columns = ", ".join(f"`{name}`" for name in sheet.columns)
        read += f" and {len(sheet.rows):,} rows, with the {'labels' if sheet.has_labels else 'reports'} in {columns}"
    say(f"{read}.")
    if summary := export.ledger.summary():
        say("\n".join([*summary, f"Each of these is named in {details}."]))
    if export.problem:
        raise MridError(export.problem)
    say(f"Wrote {output}: {export.description}")


def _refuse_if_edited(output: Path, receipt: Path) -> None:
    if output.exists() and receipt.exists() and receipt.read_text(encoding="utf-8") != digest_contents([output]):
        raise MridError(
            f"{output} has been edited since this command wrote it, and those edits would be lost. "
            "Give another --output and carry them over, or delete the file to start afresh."
        )
