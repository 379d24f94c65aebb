"""Numbers and names that could identify somebody. A model repeats what it is taught, and goes to other hands."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from sys import intern
from typing import NamedTuple

from mrid.text.language import ENGLISH, english_words, finding_words, is_foreign, language_problem
from mrid.text.layout import DISEASE

BLANK = "___"  # as in MIMIC's reports
MIN_PATIENTS = 5  # What this many share belongs to none of them.

_MONTH = (
    r"(?=[A-Z])(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = rf"\b(?:{_MONTH}\.? {_DAY}(?:, ?\d{{4}})?|{_DAY}[- ](?:of )?{_MONTH}(?:-\d+|,? \d{{4}})?)(?!\w|\.\d)"
_ADDRESS = r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+"
# After these words, even a short number is somebody's.
_LABELLED = r"(?i:(?P<label>\b(?:record|mrn|accession|id)(?: no\.?| number)?[ :#]{1,4})[a-z-]*\d[\w-]*+(?![,./ ]\d))"
_WHOLE = re.compile(f"{_DATE}|{_ADDRESS}|{_LABELLED}")

_AMOUNT = r"(?:\d{1,4}(?:[.,]\d{1,3})?|\.\d\d?)"
_UNIT = r"(?:(?:[cm]m|ml|cc|[km]?g|hu|fr|french|gauge|(?:milli|centi)\w+|inch\w*|degrees?|[cm]m[23]|mmhg)\b|[%°])"
_MEASURE = re.compile(
    rf"""(?<![a-z\d.])(?<!\w[-/])(
        {_AMOUNT}(?:(?:[ ]?(?:[-\N{{EN DASH}}x\N{{MULTIPLICATION SIGN}}]|to|by)[ ]?){_AMOUNT}){{0,2}}[ -]?{_UNIT}
        | \d\d?(?:\.\d\d?)?(?:[ ]?[x\N{{MULTIPLICATION SIGN}}][ ]?\d\d?(?:\.\d\d?)?){{1,2}}
        | \d\d?\.\d\d?(?:[-/]\d\d?\.\d\d?)?
        | \d[-/]\d[-/]\d
        | [ctl]\d\d?(?:[-/ ][ctls]?\d\d?)*
    )(?![a-z\d]|[-./]\d)""",
    re.IGNORECASE | re.VERBOSE,
)
# Letters and digits that were typed as one, such as CR-24-0017 or (555) 010-4477.
_CODE = re.compile(r"(?:\(\d+\) ?(?=\d)|\+(?=\d))?[A-Za-z\d]+(?:(?:[-/_\N{EN DASH}]|(?<=\d)[. ](?=\d))[A-Za-z\d]+)*")
_DIGITS = re.compile(r"\d+")

_LETTERS = re.compile(r"[^\W\d_]+(?:['\N{RIGHT SINGLE QUOTATION MARK}][A-Z][^\W\d_]+)?")
_WORD = r"[^\W\d_]+(?:['\N{RIGHT SINGLE QUOTATION MARK}-][^\W\d_]+)*"
_NAME = rf"(?:[A-Z]\. ?)*(?:(?:van|von|der|de|al) )*{_WORD}"
_TITLE = r"\b(?:(?:Drs?|Mrs?|Ms|Prof|DRS?|drs?|MRS|mrs)\. ?|(?:Drs?|DR|Mrs?|Ms|Miss|Prof|Professor|Doctor) (?=[A-Z]))"
_TITLED = re.compile(rf"({_TITLE})(?:[A-Z]\. ?)*(?:(?:van|von|der|de|al) )*(?:{_WORD}|{BLANK})")
_TOLD = (
    r"(?:discussed|communicated|conveyed|relayed|given|sent|called|(?:tele)?phoned|paged|faxed|spoken?|"
    r"notified|informed|told|read|dictated|transcribed|signed|reviewed|reported|interpreted|"
    r"verified|approved|acknowledged|placed|inserted|performed|requested)"
)
_ROLE = r"(?:nurse|resident|attending|radiologist|technologist|physician|surgeon|registrar|sister|rn|np)"
_PEOPLE = rf"{_NAME}(?:(?:,| and|/)? ?\b{_NAME}){{0,2}}"
# Where a person is named. No finding is, so even a name that all reports share, or one in any case, is known here.
_AFTER_A_CUE = re.compile(
    rf"\b(?=\w)(?:{_TITLE}|(?i:(?:{_TOLD}(?: [\w:/]+){{0,5}}? (?:with|to|by)|notified|informed|paged|d/w|per|cc|thanks|"
    rf"{_ROLE})\b[:,]? ))(?=({_PEOPLE}))"
)
_BEFORE_A_CUE = re.compile(
    rf"(?<![\w'-])((?>{_WORD}))(?=,? \(?(?:M\.?D|RN|NP|PA-C)\b|(?i: (?:was |were |has been |is )?(?:made )?"
    r"(?:aware|notified|informed|paged|told|contacted|agree[sd]|concurs|requested|asked|will|to follow up|"
    r"[a-z]{3,}+(?<=ed) (?:the|an?|this|these))\b))"
)
_NAMES_NOBODY = re.compile(
    rf"drs?|mrs?|ms|prof\w*|doctor|{_ROLE}|{_TOLD}|thanks|patient|team|and|record|accession|call", re.IGNORECASE
)
_ENDS_THE_TEXT = re.compile(r"\W*$")
_BEFORE_A_NOUN = re.compile(r"(?:'s)?(?:[ -][A-Z]\w*)*[ -](\w+)")


class _Words(NamedTuple):
    text: str
    people: dict[int, str]
    """The words that stand where a person is named, by where they start."""
    words: tuple[str, ...]
    """The others, each once."""


def without_identifiers(texts: Sequence[str], patients: Sequence[str]) -> list[str]:
    """Each text with `BLANK` for its long numbers, dates, addresses and names. Sizes and levels of the spine stay."""
    reports = {text: _report(_without_numbers(text)) for text in set(texts)}
    names = _names([reports[text] for text in texts], patients)
    blanked = {text: _without_names(report, names) for text, report in reports.items()}
    return [blanked[text] for text in texts]


def widely_shared(pieces: Iterable[Iterable[str]], patients: Iterable[str], least: int = MIN_PATIENTS) -> set[str]:
    """The words or characters that `least` patients have. `pieces` holds those of each text."""
    users: defaultdict[str, set[str]] = defaultdict(set)
    for found, patient in zip(pieces, patients, strict=True):
        for piece in set(found):
            if len(users[piece]) < least:
                users[piece].add(patient)
    return {piece for piece in users if len(users[piece]) == least}


def _names(reports: list[_Words], patients: Sequence[str]) -> set[str]:
    """The names in a cohort's reports, in lower case. They are found with no list of names.

    A word is ordinary if the lexicon has it, or a report has it in lower case where no person is named. Any other is
    a name throughout if it ever stands where a person is named, or if its capital marks it as one.
    """
    shared = widely_shared((report.words for report in reports), patients)
    words = {word for report in reports for word in report.words}
    ordinary = english_words() | set(filter(str.islower, words))
    # A report that is all in capitals shows an ordinary word only by how many share it.
    ordinary |= {word.lower() for one in reports if one.text.isupper() for word in shared.intersection(one.words)}
    proper = {word for word in words if word[0].isupper() and not word.isupper() and word.lower() not in ordinary}
    cued = {word for report in reports for word in report.people.values() if not (word.isupper() and word in shared)}
    texts = {report.text for report in reports if not proper.isdisjoint(report.words)}
    is_english = not language_problem(report.text for report in reports)
    foreign = set(filter(is_foreign, texts)) if is_english else texts
    marked = _by_capital(texts - foreign, proper, shared) | (_in_full_names(foreign, proper) - shared)
    names = {name.lower() for name in cued | marked} - ordinary
    return {name for name in names if len(name) > 1 and not _NAMES_NOBODY.fullmatch(name)}


def _by_capital(texts: set[str], proper: set[str], shared: set[str]) -> set[str]:
    """The `proper` words that few patients share, or that stand inside a sentence or alone at the end of a report.

    An eponym is spared: many patients share it, and it stands before a noun, as in "Hickman catheter".
    """
    nouns = {word for word in finding_words(None) if len(word) > 3} - ENGLISH
    marked, eponyms = set(), set()
    for word in (word for text in texts for word in _LETTERS.finditer(text) if word[0] in proper):
        text, end = word.string, word.end()
        if word[0] not in shared or not _starts_a_sentence(word, ".!?:;)") or _ENDS_THE_TEXT.match(text, end):
            marked.add(word[0])
        if word[0] in shared and (following := _BEFORE_A_NOUN.match(text, end)) and following[1] in nouns:
            eponyms.add(word[0])
    return marked - eponyms


def _in_full_names(texts: set[str], proper: set[str]) -> set[str]:
    """The `proper` words that stand side by side. In another language, such as German, any noun may have a capital."""
    return {
        word[0]
        for text in texts
        for first, second in pairwise(_LETTERS.finditer(text))
        if {first[0], second[0]} <= proper and text[first.end() : second.start()] in (" ", ", ", "-")
        for word in (first, second)
    }


def _without_names(report: _Words, names: set[str]) -> str:
    def blanked(word: re.Match[str]) -> str:
        # "Discussed with White" names somebody, though white is a word.
        is_person = word.start() in report.people and word[0][1:].islower() and word[0].istitle()
        is_person = is_person and not (re.fullmatch(DISEASE, word[0]) or _starts_a_sentence(word, ".!?"))
        return BLANK if is_person or word[0].lower() in names else word[0]

    has_names = report.people or not names.isdisjoint(map(str.lower, report.words))
    return _TITLED.sub(rf"\1{BLANK}", _LETTERS.sub(blanked, report.text) if has_names else report.text)


def _report(text: str) -> _Words:
    people = _people(text)
    words = (word[0] for word in _LETTERS.finditer(text) if word.start() not in people) if people else None
    return _Words(text, people, tuple(map(intern, set(words or _LETTERS.findall(text)))))


def _people(text: str) -> dict[int, str]:
    spans = [found.span(1) for cue in (_AFTER_A_CUE, _BEFORE_A_CUE) for found in cue.finditer(text)]
    people = {}
    for start, end in spans:
        for word in _LETTERS.finditer(text, start, end):
            is_more = word.start() == start or word[0][0].isupper() or text.islower()
            if _NAMES_NOBODY.fullmatch(word[0]):
                continue
            if word[0].lower() in ENGLISH or not is_more:
                break
            people[word.start()] = word[0]
    return people


def _starts_a_sentence(word: re.Match[str], stops: str) -> bool:
    return word.string[: word.start()].rstrip(" -*(\"'")[-1:] in stops


def _without_numbers(text: str) -> str:
    if not _DIGITS.search(text) and "@" not in text:
        return text
    parts = _MEASURE.split(_WHOLE.sub(lambda found: (found["label"] or "") + BLANK, text))
    parts[::2] = [_CODE.sub(_blank_if_long, part) if _DIGITS.search(part) else part for part in parts[::2]]
    return "".join(parts)


def _blank_if_long(code: re.Match[str]) -> str:
    """Ribs 10-12 and COVID-19 are too short."""
    if code[0].isalpha():
        return code[0]
    numbers = _DIGITS.findall(code[0])
    return BLANK if len(numbers) > 2 or any(len(number) > 2 for number in numbers) else code[0]
