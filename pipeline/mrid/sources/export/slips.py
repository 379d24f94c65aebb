"""Whether a sheet's accession numbers have slipped, by what else its rows say: patient ids, names, dates and times.

Such details may also differ from the headers' for no fault, as when the films were de-identified or a report was signed
late. So a difference counts only if another row has what the header says.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from mrid.errors import MridError
from mrid.sources.cohort.studies import plain_id
from mrid.sources.export.headers import Film
from mrid.sources.export.sheet import Sheet, SheetRow
from mrid.sources.export.studies import grouped, loose_id, moment_of
from mrid.sources.source import rows as row_numbers
from mrid.tables.dates import ORDERS, SERIAL, is_date, parse_times

# By how many rows a column may have slipped, up or down.
SLIPS = (*range(-5, 0), *range(1, 6))
# These are matched against a name's letters. Any other date, such as a report's, need only be near the film's.
OF_THE_EXAM = "(?:study|exam|examination|acquisition|scan|procedure|service|observation|performed|completed)?"
EXAM_DATE = re.compile(rf"{OF_THE_EXAM}(?:date|dt)(?:time|tm)?(?:of{OF_THE_EXAM})?")
EXAM_TIME = re.compile(rf"{OF_THE_EXAM}time")
HALF_AN_HOUR, HALF_A_DAY, A_WEEK = 1 / 48, 1 / 2, 7  # in days. Half a day allows for another time zone.
LONGEST_DETAIL = 60
TIME_ZONE = r"(?<=:\d\d)(?:\.\d+)?\s*(?:Z|[+-]\d\d:?\d\d)$"

NAME, BIRTH, DATE, TIME = "name", "date of birth", "date", "time"

MOST_ROWS = 0.9  # A column that agrees less often than this is not trusted about single rows.
UNLIKELY = 0.01
NO_KNOWN_NAME = -2


def slipped_patients(named: list[tuple[SheetRow, set[str]]], sheet_ids: set[str], sheet: Sheet) -> set[str]:
    """`named` has rows with their films' patients. A slip past several patients is refused.

    After a slip, a row that names the right patient may still be about another of their studies, so none can be used.
    """
    strays = [(row, patients) for row, patients in named if loose_id(row.patient_id) not in patients]
    places = {row.number: place for place, row in enumerate(sheet.rows)}
    ids = {place: loose_id(row.patient_id) for place, row in enumerate(sheet.rows)} if strays else {}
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
    in_place = {row.number for row, patients in named if loose_id(row.patient_id) in patients}
    lacking = {loose_id(row.patient_id) for row in sheet.rows if row.number not in in_place}
    return lacking & {one for row, patients in strays for one in (loose_id(row.patient_id), *patients)}


def sharing_a_new_id(named: list[tuple[SheetRow, set[str]]]) -> set[str]:
    """The sheet's ids that go with one patient of the headers. Whatever the new ids are, no two may."""
    by_patient = grouped((pair for pair in named if len(pair[1]) == 1), lambda pair: min(pair[1]))
    several = [
        [row for row, _ in pairs] for pairs in by_patient.values() if len({row.accession for row, _ in pairs}) > 1
    ]
    mixed = [rows for rows in several if len({loose_id(row.patient_id) for row in rows}) > 1]
    if len(mixed) > max(len(several) - len(mixed), 1):
        raise _out_of_step({row.number for rows in mixed for row in rows})
    return {loose_id(row.patient_id) for rows in mixed for row in rows}


@dataclass(frozen=True)
class _Clue:
    """What each row says in one column, and what the header with its accession number says, as numbers or NaN."""

    kind: str
    column: str
    said: np.ndarray
    true: np.ndarray
    tolerance: float = 0

    def gaps(self, by: int = 0) -> np.ndarray:
        return abs(_shifted(self.said, by) - self.true)

    def compare(self, by: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Whether each row's header agrees with the row `by` further down, and whether it disagrees."""
        gaps = self.gaps(by)
        return gaps <= self.tolerance, gaps > self.tolerance


@dataclass(frozen=True)
class DetailMatch:
    """`confirming` has the kinds of detail that agree and would show a slip. The others go by the numbers of rows.

    `days` says when each study was made, since 1970. It is empty unless a column agrees with the headers on that.
    """

    doubted: set[int]
    confirming: list[str]
    days: dict[int, float]


def compare_details(sheet: Sheet, films: Mapping[int, Film]) -> DetailMatch:
    """A plain slip is refused. `films` has, by the number of a row, a film with its accession number."""
    numbers, doubted = sheet.table.index, np.zeros(len(sheet.rows), bool)
    confirming, days = list[str](), dict[int, float]()
    for detail in _details(sheet, [films.get(number) for number in numbers]):
        agrees, differs = detail.compare()
        if (slipped := _slipped(detail) | _sorted_alone(detail)).any():
            raise _out_of_step(numbers[slipped], detail)
        # The header fits a row nearby that has no better claim to a study.
        strays = differs & np.any([detail.compare(by)[0] & (_shifted(agrees, by) != 1) for by in SLIPS], axis=0)
        if (agrees | strays).sum() < max(MOST_ROWS * ((agrees | differs).sum() - 1), 1):
            continue
        if detail.kind not in confirming and detail.compare(1)[1].sum() > 2 * differs.sum() + 1:
            confirming.append(detail.kind)
        if detail.kind == DATE and detail.tolerance < A_WEEK:
            days |= pd.Series(detail.said, numbers).dropna().to_dict()
        if detail.kind in (NAME, BIRTH):  # After a slip, the rest of these patients' rows would still agree.
            strays |= differs & np.isin(detail.said, detail.true)
            strays |= np.isin(detail.said, [*detail.said[strays], *detail.true[strays]])
        doubted |= strays
    accessions = sheet.table[sheet.key]
    return DetailMatch(set(numbers[accessions.isin(accessions[doubted])]), confirming, days)


def _slipped(detail: _Clue) -> np.ndarray:
    """The wrong rows of a stretch that one shift puts right, if the column's other faults could hardly make so many."""
    _, differs = detail.compare()
    for by in SLIPS if differs.any() else ():
        fits, misfits = detail.compare(by)
        stretches, mended = misfits.cumsum(), fits & (detail.gaps() - detail.gaps(by) > detail.tolerance)
        mended &= stretches == np.bincount(stretches, mended).argmax()
        # Rows that agree either way say nothing, and a slip leaves a few at its end that nothing mends.
        telling, other_faults = (differs | misfits).sum(), max(differs.sum() - mended.sum() - abs(by), 0)
        if mended.sum() > abs(by) and telling * (other_faults / telling) ** mended.sum() < UNLIKELY:
            return mended
    return np.zeros_like(differs)


def _sorted_alone(detail: _Clue) -> np.ndarray:
    """The wrong rows, if most are, although the column holds the headers' very values and not just near ones."""
    agrees, differs = detail.compare()
    if detail.tolerance not in (0, HALF_A_DAY) or differs.sum() <= max(agrees.sum(), 2):
        return np.zeros_like(differs)
    said, true = Counter(np.floor(detail.said).tolist()), np.floor(detail.true[differs | agrees])
    below, exact, above = ((Counter((true + step).tolist()) - said).total() for step in (-1, 0, 1))
    return differs & (min(below, above) > 4 * exact + 2)


def _shifted(values: np.ndarray, by: int) -> np.ndarray:
    return pd.Series(values, dtype=float).shift(-by).to_numpy()


def _details(sheet: Sheet, films: list[Film | None]) -> Iterator[_Clue]:
    """Columns are known by their cells, and one that holds something else just fails to agree."""
    table = sheet.table.drop(columns=[sheet.key, *sheet.columns])
    letters = {name: re.sub(r"[\W\d_]", "", name) for name in table}
    clocks = [table[name] for name in table if EXAM_TIME.fullmatch(letters[name])]
    born = _days(film.born if film else None for film in films)
    days = _days(film.day if film else None for film in films)
    moments = _days(moment_of(film) if film and film.day and film.clock else None for film in films)
    names = [max(_words(film.family_name), key=len, default="") if film else "" for film in films]
    # Even numbers, so that no name is next to another.
    codes = {name: 2 * code for code, name in enumerate(dict.fromkeys(filter(None, names)))}
    named = np.array([codes.get(name, np.nan) for name in names])

    for column, cells in table.items():
        cells = cells.where(cells.str.len() <= LONGEST_DETAIL, "")
        if codes:
            words = {cell: _words(cell) for cell in cells.unique()}
            said = [_code(words[cell], name, codes) for cell, name in zip(cells, names, strict=True)]
            yield _Clue(NAME, column, np.array(said), named)
        is_the_exams = EXAM_DATE.fullmatch(letters[column])
        for times in _readings(cells, clocks if is_the_exams else []):
            day = np.floor(times["time"].to_numpy())
            yield _Clue(BIRTH, column, day, born)
            yield _Clue(DATE, column, day, days, A_WEEK)
            moment = times["time"].mask(times["day_only"]).to_numpy()
            if is_the_exams and np.isfinite(moment - moments).any():
                yield _Clue(DATE, column, moment, moments, HALF_A_DAY)
                yield _Clue(TIME, column, moment, moments, HALF_AN_HOUR)
            elif is_the_exams:
                yield _Clue(DATE, column, day, days)


def _words(name: str) -> list[str]:
    return [plain_id(word) for word in re.findall(r"[^\W\d_]{2,}", name)]


def _code(words: list[str], own: str, codes: Mapping[str, int]) -> float:
    """A given name may be somebody else's family name, so the header's own comes first."""
    known = [codes[word] for word in sorted(words, key=own.__ne__) if word in codes]
    return known[0] if known else NO_KNOWN_NAME if words else np.nan


def _days(moments: Iterable[date | None]) -> np.ndarray:
    """Since 1970, as `parse_times` counts them."""
    return (np.array(list(moments), "datetime64[s]") - np.datetime64(0, "s")) / np.timedelta64(1, "D")


def _readings(cells: pd.Series, clocks: list[pd.Series]) -> Iterator[pd.DataFrame]:
    """A column's dates in local time, as headers give them, under each order of day and month that fits."""
    is_dated = cells.map({cell: bool(SERIAL.fullmatch(cell)) or is_date(cell) for cell in cells.unique()})
    dates = cells.where(is_dated, "").str.replace(TIME_ZONE, "", regex=True)
    for order in ORDERS if is_dated.any() else ():
        for clock in (*clocks, None):
            with suppress(MridError):
                yield parse_times(dates, clock, order)
                break


def _out_of_step(numbers: Iterable[int], detail: _Clue | None = None) -> MridError:
    whose = f"study, by the {detail.kind} in `{detail.column}`" if detail else "patient"
    unless = f", or remove `{detail.column}` if that is the column at fault" if detail else ""
    return MridError(
        f"In {row_numbers(numbers)} of the sheet, the accession number is that of another row's {whose}. A column "
        "seems to have slipped, or been sorted alone, so films would get the wrong reports. "
        f"Export the sheet again{unless}."
    )
