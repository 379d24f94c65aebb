"""Which rows of the sheet are about which study. A report on the wrong film is worse than none."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from mrid.images.anatomy import names_the_chest
from mrid.sources.export.ledger import Fate, Ledger
from mrid.sources.export.sheet import Sheet, SheetRow, Standing
from mrid.sources.export.slips import compare_details, sharing_a_new_id, slipped_patients
from mrid.sources.export.studies import ExportedStudy, LostStudy, grouped, loose_id
from mrid.sources.export.versions import join_rows
from mrid.tables.read import ROUNDED_NUMBER

NO_ACCESSION = "it has no accession number"
ROUNDED = "a spreadsheet has rounded its accession number, as in 1.23E+11; export that column as text"
AMBIGUOUS = "several accession numbers differ only in leading zeros or punctuation; export that column as text"
NO_FILE = "no file has its accession number"
NO_FILM = "the files with its accession number were all left out"
ANOTHER_PATIENT = "the sheet and the header name different patients"
BESIDE_A_SLIP = "its patient's accession numbers seem to have slipped, so it may be about another of their studies"
OUT_OF_PLACE = "its date, time, name or date of birth shows that its accession number may be another row's"
SHARED = "its accession number covers several patients, or studies over an hour apart"
NO_ROW = "the sheet has no row with its accession number"
ROWS_LEFT_OUT = "the sheet's rows with its accession number were left out"
LOOSELY = "its accession number matches once leading zeros, case and punctuation are set aside"
OTHER_IDS = "its patient id is not the header's, as in most rows; the films are taken to have been given new ids"


# Matched against a name's letters.
DESCRIPTION_NAME = re.compile(
    r"(?:exam|examination|study|procedure)(?:name|description|desc|type)?|description|bodypart"
)


@dataclass(frozen=True)
class Matches:
    """`reports` has each study's, or None. `confirming` names the other details that bear the matches out."""

    reports: list[str | None]
    confirming: list[str] = field(default_factory=list)
    without_a_file: list[LostStudy] = field(default_factory=list)


def match_reports(
    studies: list[ExportedStudy], other_accessions: Collection[str], sheet: Sheet, ledger: Ledger
) -> Matches:
    """`other_accessions` are those of all files, films or not."""
    places = grouped(range(len(studies)), lambda place: studies[place].accession)
    candidates = []
    for accession, rows in _rows_by_accession({*places, *other_accessions} - {""}, sheet.rows, ledger).items():
        candidates += [(row, places.get(accession, [])) for row in rows]

    def is_the_patient(row: SheetRow, place: int) -> bool:
        return loose_id(row.patient_id) == loose_id(studies[place].patient_id)

    # The films may have been given new patient ids, and the sheet not.
    named = [
        (row, {loose_id(studies[at].patient_id) for at in found})
        for row, found in candidates
        if found and row.patient_id
    ]
    sheet_ids = {loose_id(row.patient_id) for row in sheet.rows}
    has_same_ids = 2 * sum(bool(patients & sheet_ids) for _, patients in named) >= len(named)
    doubted = slipped_patients(named, sheet_ids, sheet) if has_same_ids else sharing_a_new_id(named)
    films = {row.number: studies[found[0]].films[0] for row, found in candidates if len(found) == 1}
    details = compare_details(sheet, films)
    matched: dict[int, list[SheetRow]] = {}
    for row, found in candidates:
        own = [place for place in found if not (has_same_ids and row.patient_id) or is_the_patient(row, place)]
        if own and loose_id(row.patient_id) in doubted:
            ledger.rows(Fate.ROW_LEFT_OUT, BESIDE_A_SLIP, [row.number], row.accession)
        elif own and row.number in details.doubted:
            ledger.rows(Fate.ROW_LEFT_OUT, OUT_OF_PLACE, [row.number], row.accession)
        elif len(own) == 1:
            matched.setdefault(own[0], []).append(row)
        else:
            reason = SHARED if own else ANOTHER_PATIENT if found else NO_FILM
            ledger.rows(Fate.ROW_LEFT_OUT, reason, [row.number], row.accession)

    in_sheet = {loose_id(row.accession) for row in sheet.rows}
    reports = []
    for place, study in enumerate(studies):
        rows = matched.get(place, [])
        reports.append(join_rows(rows, sheet, ledger) if rows else None)
        if reports[-1] is not None:
            respelled = (row.number for row in rows if row.accession != study.accession)
            ledger.rows(Fate.ROW_NOTED, LOOSELY, respelled, study.accession)
            unchecked = (row.number for row in rows if row.patient_id and not is_the_patient(row, place))
            ledger.rows(Fate.ROW_NOTED, OTHER_IDS, unchecked, study.accession)
            continue
        reason = (
            NO_ACCESSION if not study.accession else ROWS_LEFT_OUT if loose_id(study.accession) in in_sheet else NO_ROW
        )
        for film in study.films:
            ledger.file(Fate.NO_REPORT, reason, film.path, study.accession)

    patients = {
        loose_id(row.patient_id): studies[at].patient_id
        for at, rows in matched.items()
        for row in rows
        if row.patient_id
    }
    with_a_file = {row.number for row, _ in candidates}
    lost = [
        LostStudy(patient, datetime(1970, 1, 1) + timedelta(details.days[row.number]), row.accession)
        for row in _perhaps_of_the_chest(sheet)
        if row.number in details.days and row.number not in with_a_file
        if (patient := patients.get(loose_id(row.patient_id)))
    ]
    return Matches(reports, ["patient id"] * bool(named and has_same_ids) + details.confirming, lost)


def _perhaps_of_the_chest(sheet: Sheet) -> Iterator[SheetRow]:
    """The rows that have a valid report, and are not described as of another part."""
    names = [name for name in sheet.table if DESCRIPTION_NAME.fullmatch(re.sub(r"[\W\d_]", "", name))]
    for row, cells in zip(sheet.rows, sheet.table[names].to_numpy(), strict=True):
        if row.standing >= Standing.PRELIMINARY and any(row.parts) and names_the_chest(" ".join(cells)) is not False:
            yield row


def likeliest_key(accessions: Collection[str], sheet: Sheet) -> str | None:
    """The column that holds most of these accession numbers, if any holds over half."""
    wanted = set(map(loose_id, accessions))
    short = {
        name: cells[cells.str.len() <= 2 * max(map(len, accessions), default=0)] for name, cells in sheet.table.items()
    }
    counts = {name: len(wanted & set(map(loose_id, cells.unique()))) for name, cells in short.items()}
    best = max(counts, key=counts.__getitem__)
    return best if 2 * counts[best] > len(wanted) else None


def _rows_by_accession(in_headers: set[str], rows: list[SheetRow], ledger: Ledger) -> dict[str, list[SheetRow]]:
    """Under the headers' spelling of it."""
    spellings = grouped(in_headers, loose_id)
    written = grouped(rows, lambda row: row.accession)
    rivals = grouped(written, loose_id)
    # In a sheet that has lost its zeros, `7` may have been `007` even if a header has `7` too.
    keeps_zeros = any(accession.startswith("0") for accession in written)
    found: dict[str, list[SheetRow]] = {}
    for accession, same in written.items():
        alike = spellings.get(loose_id(accession), [])
        is_exact = accession in in_headers and (keeps_zeros or not any(one.startswith("0") for one in alike))
        is_alone = len(alike) == len(rivals[loose_id(accession)]) == 1
        if ROUNDED_NUMBER.fullmatch(accession) or not (is_exact or is_alone):
            faults = {NO_ACCESSION: not accession, ROUNDED: ROUNDED_NUMBER.fullmatch(accession), NO_FILE: not alike}
            reason = next(filter(faults.get, faults), AMBIGUOUS)
            ledger.rows(Fate.ROW_LEFT_OUT, reason, (row.number for row in same), accession)
        else:
            found[accession if is_exact else alike[0]] = same
    return found
