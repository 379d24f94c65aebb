"""Which rows of the sheet are about which study. A report on the wrong film is worse than none."""

from collections.abc import Collection, Iterable

from mrid.errors import MridError
from mrid.sources.export.ledger import Fate, Ledger
from mrid.sources.export.sheet import Sheet, SheetRow
from mrid.sources.export.studies import ExportedStudy, bare_id, grouped
from mrid.sources.export.versions import join_rows
from mrid.sources.source import rows as row_numbers
from mrid.tables.read import ROUNDED_NUMBER

NO_ACCESSION = "it has no accession number"
ROUNDED = "a spreadsheet has rounded its accession number, as in 1.23E+11; export that column as text"
AMBIGUOUS = "several accession numbers differ only in leading zeros or punctuation; export that column as text"
NO_FILE = "no file has its accession number"
NO_FILM = "the files with its accession number were all left out"
ANOTHER_PATIENT = "the sheet and the header name different patients"
BESIDE_A_SLIP = "its patient's accession numbers seem to have slipped, so it may be about another of their studies"
SHARED = "its accession number covers several patients, or studies over an hour apart"
NO_ROW = "the sheet has no row with its accession number"
ROWS_LEFT_OUT = "the sheet's rows with its accession number were left out"
LOOSELY = "its accession number matches once leading zeros, case and punctuation are set aside"
OTHER_IDS = "its patient id is not the header's, as in most rows; the films are taken to have been given new ids"

# By how many rows a column may have slipped, up or down.
SLIPS = (*range(-5, 0), *range(1, 6))


def match_reports(
    studies: list[ExportedStudy], other_accessions: Collection[str], sheet: Sheet, ledger: Ledger
) -> list[str | None]:
    """Each study's report, if it has one. `other_accessions` are those of all files, films or not."""
    places = grouped(range(len(studies)), lambda place: studies[place].accession)
    candidates = []
    for accession, rows in _rows_by_accession({*places, *other_accessions} - {""}, sheet.rows, ledger).items():
        candidates += [(row, places.get(accession, [])) for row in rows]

    def is_the_patient(row: SheetRow, place: int) -> bool:
        return _loose_id(row.patient_id) == _loose_id(studies[place].patient_id)

    # The films may have been given new patient ids, and the sheet not.
    named = [
        (row, {_loose_id(studies[at].patient_id) for at in found})
        for row, found in candidates
        if found and row.patient_id
    ]
    sheet_ids = {_loose_id(row.patient_id) for row in sheet.rows}
    has_same_ids = 2 * sum(bool(patients & sheet_ids) for _, patients in named) >= len(named)
    doubted = _slipped_patients(named, sheet_ids, sheet) if has_same_ids else _sharing_a_new_id(named)
    matched: dict[int, list[SheetRow]] = {}
    for row, found in candidates:
        own = [place for place in found if not (has_same_ids and row.patient_id) or is_the_patient(row, place)]
        if own and _loose_id(row.patient_id) in doubted:
            ledger.rows(Fate.ROW_LEFT_OUT, BESIDE_A_SLIP, [row.number], row.accession)
        elif len(own) == 1:
            matched.setdefault(own[0], []).append(row)
        else:
            reason = SHARED if own else ANOTHER_PATIENT if found else NO_FILM
            ledger.rows(Fate.ROW_LEFT_OUT, reason, [row.number], row.accession)

    in_sheet = {_loose_id(row.accession) for row in sheet.rows}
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
            NO_ACCESSION if not study.accession else ROWS_LEFT_OUT if _loose_id(study.accession) in in_sheet else NO_ROW
        )
        for film in study.films:
            ledger.file(Fate.NO_REPORT, reason, film.path, study.accession)
    return reports


def likeliest_key(accessions: Collection[str], sheet: Sheet) -> str | None:
    """The column that holds most of these accession numbers, if any holds over half."""
    wanted = set(map(_loose_id, accessions))
    short = {
        name: cells[cells.str.len() <= 2 * max(map(len, accessions), default=0)] for name, cells in sheet.table.items()
    }
    counts = {name: len(wanted & set(map(_loose_id, cells.unique()))) for name, cells in short.items()}
    best = max(counts, key=counts.__getitem__)
    return best if 2 * counts[best] > len(wanted) else None


def _rows_by_accession(in_headers: set[str], rows: list[SheetRow], ledger: Ledger) -> dict[str, list[SheetRow]]:
    """Under the headers' spelling of it."""
    spellings = grouped(in_headers, _loose_id)
    written = grouped(rows, lambda row: row.accession)
    rivals = grouped(written, _loose_id)
    # In a sheet that has lost its zeros, `7` may have been `007` even if a header has `7` too.
    keeps_zeros = any(accession.startswith("0") for accession in written)
    found: dict[str, list[SheetRow]] = {}
    for accession, same in written.items():
        alike = spellings.get(_loose_id(accession), [])
        is_exact = accession in in_headers and (keeps_zeros or not any(one.startswith("0") for one in alike))
        is_alone = len(alike) == len(rivals[_loose_id(accession)]) == 1
        if ROUNDED_NUMBER.fullmatch(accession) or not (is_exact or is_alone):
            faults = {NO_ACCESSION: not accession, ROUNDED: ROUNDED_NUMBER.fullmatch(accession), NO_FILE: not alike}
            reason = next(filter(faults.get, faults), AMBIGUOUS)
            ledger.rows(Fate.ROW_LEFT_OUT, reason, (row.number for row in same), accession)
        else:
            found[accession if is_exact else alike[0]] = same
    return found


def _loose_id(written: str) -> str:
    bare = bare_id(written)
    return bare.lstrip("0") or bare[:1]


def _slipped_patients(named: list[tuple[SheetRow, set[str]]], sheet_ids: set[str], sheet: Sheet) -> set[str]:
    """`named` has rows with their films' patients. A slip past several patients is refused.

    After a slip, a row that names the right patient may still be about another of their studies, so none can be used.
    """
    strays = [(row, patients) for row, patients in named if _loose_id(row.patient_id) not in patients]
    places = {row.number: place for place, row in enumerate(sheet.rows)}
    ids = {place: _loose_id(row.patient_id) for place, row in enumerate(sheet.rows)} if strays else {}
    for by in SLIPS:
        slipped = {
            row.number: near for row, patients in strays if (near := ids.get(places[row.number] + by)) in patients
        }
        if len(set(slipped.values())) > 1:
            raise _out_of_step(slipped)
    misplaced = [row.number for row, patients in strays if patients & sheet_ids]
    if len(misplaced) > max(len(named) - len(strays), 1):
        raise _out_of_step(misplaced)
    # A number that has slipped to another patient leaves a row of its own patient without one. A mistyped id does not.
    in_place = {row.number for row, patients in named if _loose_id(row.patient_id) in patients}
    lacking = {_loose_id(row.patient_id) for row in sheet.rows if row.number not in in_place}
    return lacking & {one for row, patients in strays for one in (_loose_id(row.patient_id), *patients)}


def _sharing_a_new_id(named: list[tuple[SheetRow, set[str]]]) -> set[str]:
    """The sheet's ids that go with one patient of the headers. Whatever the new ids are, no two may."""
    by_patient = grouped((pair for pair in named if len(pair[1]) == 1), lambda pair: min(pair[1]))
    several = [
        [row for row, _ in pairs] for pairs in by_patient.values() if len({row.accession for row, _ in pairs}) > 1
    ]
    mixed = [rows for rows in several if len({_loose_id(row.patient_id) for row in rows}) > 1]
    if len(mixed) > max(len(several) - len(mixed), 1):
        raise _out_of_step({row.number for rows in mixed for row in rows})
    return {_loose_id(row.patient_id) for rows in mixed for row in rows}


def _out_of_step(numbers: Iterable[int]) -> MridError:
    return MridError(
        f"In {row_numbers(numbers)} of the sheet, the accession number is that of another row's patient. A column "
        "seems to have slipped, or been sorted alone, so films would get the wrong reports. Export the sheet again."
    )
