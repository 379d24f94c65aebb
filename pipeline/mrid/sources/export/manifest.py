"""The manifest of an export, and the account of everything else."""

import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from mrid.console import track
from mrid.sources.cells import PLACEHOLDERS
from mrid.sources.cohort.pairs import NO_PRIOR
from mrid.sources.export.headers import Film, list_files, read_header
from mrid.sources.export.ledger import Fate, Ledger
from mrid.sources.export.matching import Matches, likeliest_key, match_reports
from mrid.sources.export.sheet import LABELS, Sheet
from mrid.sources.export.studies import (
    ExportedStudy,
    LostStudy,
    after_a_lost_study,
    gather_studies,
    is_frontal,
    moment_of,
)
from mrid.tables.cells import tidy_cell

COLUMNS = ["patient_id", "study_id", "date", "time", "view", "image"]
UNLISTABLE = "a table cannot hold its path, which has a backslash, an odd space or is not UTF-8; rename it"
PRIOR_IS_LOST = "the study before it has no film that can be used, so it gets no prior"


@dataclass(frozen=True)
class Export:
    """`files` are all that were looked at. `problem` says why the manifest is of no use, if it is not."""

    manifest: pd.DataFrame
    files: list[Path]
    ledger: Ledger
    description: str
    problem: str | None


def read_export(folder: Path, sheet: Sheet | None, home: Path, ignored: Collection[Path] = ()) -> Export:
    """The manifest's image paths start from the folder `home`. The files `ignored` are neither read nor counted."""
    ledger, folder, home = Ledger(), folder.resolve(), home.resolve()
    skipped = {path.resolve() for path in ignored}
    files = [path for path in list_files(folder, ledger) if path not in skipped]
    images = {path: Path(os.path.relpath(path, home)).as_posix() for path in files}
    films: list[Film] = []
    accessions, rejected = set(), set[str]()
    for found in map(read_header, track(files, "Reading headers", len(files))):
        accessions.add(found.accession)
        if isinstance(found, Film):
            films.append(found if _fits_a_cell(images[found.path]) else replace(found, fault=UNLISTABLE))
        else:
            rejected.update(found.rejects)
            ledger.file(Fate.FILE_LEFT_OUT, found.reason, found.path, found.accession)

    studies = gather_studies(films, rejected, ledger)
    matches = match_reports(studies, accessions, sheet, ledger) if sheet else Matches([None] * len(studies))
    rows = [
        (
            study.patient_id,
            study.study_id or images[study.films[0].path],
            *_when(film),
            film.view,
            images[film.path],
            text,
        )
        for study, text in zip(studies, matches.reports, strict=True)
        for film in study.films
    ]
    text_column = LABELS if sheet and sheet.has_labels else "report"
    manifest = pd.DataFrame(rows, columns=[*COLUMNS, text_column], dtype="str")
    # A manifest's reader may take blank labels for a normal film.
    manifest = manifest.fillna("NA" if text_column == LABELS else "")
    kept = {film.path for study in studies for film in study.films}
    lost = [
        LostStudy(one.patient_id, moment_of(one), one.accession) for one in films if one.day and one.path not in kept
    ]
    # Only a report compares its film with one particular earlier film.
    if sheet and not sheet.has_labels and (places := after_a_lost_study(studies, lost + matches.without_a_file)):
        unpaired = [film for place in places for film in studies[place].films]
        for film in unpaired:
            ledger.file(Fate.FILM_NOTED, PRIOR_IS_LOST, film.path, film.accession)
        is_unpaired = manifest["image"].isin([images[film.path] for film in unpaired])
        manifest["prior_study_id"] = is_unpaired.map({True: NO_PRIOR, False: ""})
    manifest = manifest.sort_values(["patient_id", "date", "time", "study_id", "image"], ignore_index=True)
    has_report = [
        text is not None
        for study, text in zip(studies, matches.reports, strict=True)
        if any(map(is_frontal, study.films))
    ]
    description = (
        f"{len(manifest):,} films of {len(studies):,} studies and {manifest['patient_id'].nunique():,} patients. "
        f"{len(has_report):,} studies have a frontal film"
    )
    if sheet:
        description += f", and {sum(has_report):,} of those have {'labels' if sheet.has_labels else 'a report'}"
        description += f". They were matched by accession number, and {_checked_by(matches.confirming)}"
    return Export(manifest, files, ledger, f"{description}.", _problem(studies, has_report, sheet))


def _checked_by(confirming: list[str]) -> str:
    if confirming:
        return f"checked by {', '.join(confirming)}"
    return "no patient id, name or date in the sheet could show whether that column has slipped"


def _fits_a_cell(path: str) -> bool:
    is_text = path.encode(errors="replace").decode() == path
    return is_text and tidy_cell(path) == path and "\\" not in path and path.lower() not in PLACEHOLDERS


def _when(film: Film) -> tuple[str, str]:
    return str(film.day or ""), str(film.clock or "")


def _problem(studies: list[ExportedStudy], has_report: list[bool], sheet: Sheet | None) -> str | None:
    """`has_report` has an entry for each study with a frontal film."""
    if not has_report:
        return "No file is a frontal chest film that can be used. Check the folder, and the reasons above."
    if not sheet or any(has_report):
        return None
    accessions = {study.accession for study in studies} - {""}
    if not accessions:
        return "No film has the tag AccessionNumber, so no report can be matched. Export the films again with it."
    problem, likeliest = "No report could be matched to a frontal film.", likeliest_key(accessions, sheet)
    if likeliest and likeliest != sheet.key:
        return f"{problem} The accession numbers seem to be in the column `{likeliest}`: give that as --key."
    if likeliest:
        return f"{problem} The reasons are above."
    return f"{problem} The reasons are above. Check that --key names the column of accession numbers."
