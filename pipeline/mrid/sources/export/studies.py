"""From films to studies: each with one patient, one time and an id of its own."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from typing import NamedTuple, TypeVar

import pandas as pd

from mrid.images.header import are_several
from mrid.sources.cohort.pairs import SAME_VISIT_DAYS
from mrid.sources.cohort.studies import has_other_spelling, plain_id
from mrid.sources.export.headers import FRONTAL, Film
from mrid.sources.export.ledger import Fate, Ledger
from mrid.sources.source import FRONTAL_VIEWS

COPY = "it is a copy of another file, by its tag SOPInstanceUID"
REJECTED = "a note in the export rejects it, or the film that it was made from"
NOT_THE_FILM = "it is a processed or annotated copy, and its study has the film itself"
TWO_PEOPLE = "its PatientID covers several people, by its issuer, birth date, sex or age"
TWO_PATIENTS = "its study is filed under several patients"
RESPELLED = "its PatientID is written as in the patient's other films, which differ in case or punctuation"
ASSUMED_FRONTAL = "no tag gives its view; it is taken as frontal, since no other film of its study could be"
VIEW_UNKNOWN = "no tag gives its view; it will not be used until you fill that in"
ASSUMED_CHEST = "no tag gives its body part; it is taken as a chest"
OTHER_DATE = "it has no StudyDate, so the date is that of its series or acquisition"
UNDATED = "it has no date, so it has no prior and cannot be one"

ONE_VISIT = timedelta(SAME_VISIT_DAYS)

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class ExportedStudy:
    """`study_id` is "" where the headers have no id that is this study's alone."""

    study_id: str
    patient_id: str
    accession: str
    films: list[Film]


class LostStudy(NamedTuple):
    """A file that was left out, or a report that has none."""

    patient_id: str
    moment: datetime
    accession: str


def bare_id(written: str) -> str:
    return plain_id(written).replace("-", "")


def loose_id(written: str) -> str:
    bare = bare_id(written)
    return bare.lstrip("0") or bare[:1]


def is_frontal(film: Film) -> bool:
    return film.view.lower() in FRONTAL_VIEWS


def gather_studies(films: list[Film], rejected: Collection[str], ledger: Ledger) -> list[ExportedStudy]:
    """`rejected` has the UIDs of the images that the export's notes withdraw."""

    def is_rejected(film: Film) -> bool:
        return any(one in rejected for one in (film.instance_uid, *film.made_from))

    faults = [film.fault or (REJECTED if is_rejected(film) else "") for film in films]
    for film, fault in zip(films, faults, strict=True):
        if fault:
            _note(ledger, Fate.FILE_LEFT_OUT, fault, [film])
    films = [film for film, fault in zip(films, faults, strict=True) if not fault]
    spellings = _usual_spellings([film.patient_id for film in films])
    respelled = {film.path for film in films if film.patient_id in spellings}
    films = [replace(film, patient_id=spellings.get(film.patient_id, film.patient_id)) for film in films]
    films = _agreeing(films, lambda f: f.patient_id, _are_of_several_people, TWO_PEOPLE, ledger)
    films = _agreeing(films, lambda f: (f.study_uid or f.path, f.accession), _have_several_ids, TWO_PATIENTS, ledger)
    visits = [_with_views(_as_read(visit, ledger), ledger) for visit in _visits(_without_copies(films, ledger))]
    for film in (film for visit in visits for film in visit):
        remarks = {
            RESPELLED: film.path in respelled,
            ASSUMED_CHEST: not film.names_the_chest,
            OTHER_DATE: bool(film.day) and not film.has_study_date,
            UNDATED: not film.day,
        }
        for remark in filter(remarks.get, remarks):
            _note(ledger, Fate.FILM_NOTED, remark, [film])
    return _with_ids(visits)


def after_a_lost_study(studies: list[ExportedStudy], lost: Iterable[LostStudy]) -> set[int]:
    """The places of the studies whose last one before has no film, so that an older would pass for the prior."""
    dated = (place for place, study in enumerate(studies) if study.films[0].day)
    places = grouped(dated, lambda place: bare_id(studies[place].patient_id))
    found = set()
    for patient_id, moment, accession in lost:
        gaps = {place: moment_of(studies[place].films[0]) - moment for place in places.get(bare_id(patient_id), [])}
        is_listed = any(
            abs(gap) <= ONE_VISIT or (accession and accession == studies[place].accession)
            for place, gap in gaps.items()
        )
        later = {place: gap for place, gap in gaps.items() if gap > timedelta()}
        if not is_listed and 0 < len(later) < len(gaps):
            found |= {place for place, gap in later.items() if gap - min(later.values()) <= ONE_VISIT}
    return found


def moment_of(film: Film) -> datetime:
    return datetime.combine(film.day or datetime.min, film.clock or time())


def _note(ledger: Ledger, outcome: Fate, reason: str, films: Iterable[Film]) -> None:
    for film in films:
        ledger.file(outcome, reason, film.path, film.accession)


def _usual_spellings(ids: list[str]) -> dict[str, str]:
    """The most common spelling, for each other one that a manifest would be refused for."""
    by_frequency = pd.Series([one for one, _ in Counter(ids).most_common()], dtype="str")
    groups = grouped(by_frequency[has_other_spelling(by_frequency)], bare_id)
    return {other: usual for usual, *others in groups.values() for other in others}


def _are_of_several_people(films: list[Film]) -> bool:
    return are_several(film.person for film in films)


def _have_several_ids(films: list[Film]) -> bool:
    return len({film.patient_id for film in films}) > 1


def _agreeing(
    films: list[Film],
    key: Callable[[Film], Hashable],
    disagree: Callable[[list[Film]], bool],
    reason: str,
    ledger: Ledger,
) -> list[Film]:
    """Where a group's films disagree, nothing says which is right, so none of them is kept."""
    kept = []
    for group in grouped(films, key).values():
        if disagree(group):
            _note(ledger, Fate.FILE_LEFT_OUT, reason, group)
        else:
            kept += group
    return kept


def _without_copies(films: list[Film], ledger: Ledger) -> list[Film]:
    """More than the UID has to agree, since some anonymisers give every file the same one."""
    same = grouped(
        films,
        lambda f: (f.instance_uid or f.path, f.patient_id, f.study_uid, f.day, f.clock, f.view, f.signs_of_a_copy),
    )
    _note(ledger, Fate.FILE_LEFT_OUT, COPY, (copy for _, *copies in same.values() for copy in copies))
    return [first for first, *_ in same.values()]


def _visits(films: list[Film]) -> list[list[Film]]:
    """DICOM's studies, except that those with one accession number are one if they were made together."""
    parts: list[list[Film]] = []
    for study in grouped(films, lambda f: (f.patient_id, f.study_uid or f.accession or f.path, f.day)).values():
        if len(accessions := {film.accession for film in study} - {""}) == 1:
            study = [replace(film, accession=min(accessions)) for film in study]
        parts += grouped(study, lambda film: film.accession).values()
    visits = []
    for order in grouped(parts, lambda part: (part[0].patient_id, part[0].accession or part[0].path)).values():
        together = [film for part in order for film in part]
        moments = list(map(moment_of, together))
        visits += [together] if max(moments) - min(moments) <= ONE_VISIT else order
    return visits


def _as_read(visit: list[Film], ledger: Ledger) -> list[Film]:
    """Without the frontal films that were made from the one that the radiologist read."""
    fewest = min((film.signs_of_a_copy for film in visit if is_frontal(film)), default=0)
    copies = [film for film in visit if is_frontal(film) and film.signs_of_a_copy > fewest]
    _note(ledger, Fate.FILE_LEFT_OUT, NOT_THE_FILM, copies)
    return [film for film in visit if film not in copies]


def _with_views(visit: list[Film], ledger: Ledger) -> list[Film]:
    """Of two films with no view, one is likely a lateral."""
    unknown = [film for film in visit if not film.view]
    is_the_frontal = len(unknown) == 1 and not any(map(is_frontal, visit))
    _note(ledger, Fate.FILM_NOTED, ASSUMED_FRONTAL if is_the_frontal else VIEW_UNKNOWN, unknown)
    return [replace(film, view=film.view or FRONTAL) for film in visit] if is_the_frontal else visit


def _with_ids(visits: list[list[Film]]) -> list[ExportedStudy]:
    """The accession number is what the hospital's other tables know a study by."""
    accessions = Counter(bare_id(first.accession) for first, *_ in visits)
    uids = Counter(first.study_uid for first, *_ in visits)
    studies = []
    for visit in visits:
        first = visit[0]
        own_accession = first.accession if accessions[bare_id(first.accession)] == 1 else ""
        own_uid = first.study_uid if uids[first.study_uid] == 1 else ""
        studies.append(ExportedStudy(own_accession or own_uid, first.patient_id, first.accession, visit))
    return studies


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
