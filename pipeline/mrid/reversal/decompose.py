"""Step 1 of section 5.3: which sentences describe a change, and which describe one film."""

import re
from dataclasses import replace
from functools import lru_cache

from mrid.reversal.caseless import Caseless
from mrid.reversal.clauses import ADVICE, INTERPRETATION, ONE_WAY, SIZE, VERB, Clause, Kind, read_clauses
from mrid.reversal.cues import STABLE, has_cue_word, refers_back, words

# A sentence is read to classify it, and again, after all the others, to invert it and to check that. About 1 kB each.
CACHED_READINGS = 1 << 19

_LOOKS_BACK = Caseless.words(
    r"again|persist\w*|remain\w*|still|continu\w+|re-?demonstrat\w+|re-?identified|similar|same|residual|ongoing|before"
    r"|changed|evolv\w+|evolution|re-?expan\w+|re-?accumulat\w+|normalized|lower(?= than)|baseline|last"
    r"|(?:are|is) (?:\w+ly )?(?:lower|higher)"
)
_CLINICAL = Caseless.words(
    r"dyspn\w+|fevers?|cough|pain|symptom\w*|hypox\w+|oxygen\w*"
    r"|respiratory (?:failure|status|distress(?! syndrome))|breath\w*|lethargy|clinical"
    r"|air entry|lymphocyt\w+|protein|saturations?|fatigue|sputum|mental|condition|malaise|myalgia|weight"
    r"|temperature|confusion|CRP|prothrombin|dimer|(?:leu[ck]ocyt|neutrophil|platelet)\w*|levels of|counts?|filtration"
    r"|(?:patient|he|she) (?:\w+ly |continued to )?(?:deteriorat|improv|worsen)\w+"
)
INTERPRETS = re.compile(rf",? (?:{INTERPRETATION}) ", re.IGNORECASE)
_GUESS = re.compile(INTERPRETATION, re.IGNORECASE)
_ONLY_SIZE = re.compile(rf"(?:now |currently )?(?:measur\w+ [\w. ]+[cm]m|(?:{SIZE})(?: to (?:{SIZE}))?)")
_SUPPOSED = words(r"(?:may|might|could|can) (?:also )?be (?!(?:\w+ly )?\w+(?:ed|er)\b)\w+|question\w*|exclu\w+|versus")


def temporal_clauses(sentence: str) -> tuple[list[Clause], bool]:
    """`read_clauses`, with changes in the patient's symptoms and guessed diagnoses set aside."""
    clauses, compared = _temporal_clauses(sentence.rstrip(". "))
    return list(clauses), compared


@lru_cache(CACHED_READINGS)
def _temporal_clauses(sentence: str) -> tuple[tuple[Clause, ...], bool]:
    clauses, compared = read_clauses(sentence)
    for index, clause in enumerate(clauses):
        if clause.kind is not Kind.DIRECTIONAL:
            continue
        # "An opacity, which may represent developing pneumonia" compares no two films.
        guessed = all(cue.words in ("developing", "resolving") for cue in clause.cues) and (
            _GUESS.search(clause.joint + clause.text) or _SUPPOSED.search(clause.text)
        )
        if guessed or _CLINICAL.occurs_in(clause.text):
            clauses[index] = replace(clause, kind=Kind.ONE_WAY)
    return tuple(clauses), compared


def antecedents(earlier: list[Clause]) -> list[Clause]:
    """The clauses that "which is larger" may refer to, out of those before it: not a size, nor a guessed cause."""
    return [
        one
        for one in earlier
        if not _ONLY_SIZE.fullmatch(one.text) and (VERB.search(one.text) or not INTERPRETS.search(one.joint))
    ]


@lru_cache(CACHED_READINGS)
def classify(sentence: str) -> Kind:
    """What becomes of a sentence of the current report: directional ones are inverted, and stable ones kept."""
    if not (has_cue_word(sentence) or STABLE.search(sentence) or (" not " in sentence and refers_back(sentence))):
        return Kind.STATIC
    kinds = {clause.kind for clause in temporal_clauses(sentence)[0]}
    return next(kind for kind in (Kind.DIRECTIONAL, Kind.ONE_WAY, Kind.STABLE, Kind.STATIC) if kind in kinds)


def describes_one_film(sentence: str) -> bool:
    """Whether a sentence of the prior report holds without the still earlier study that it may compare with."""
    return not (
        classify(sentence) is not Kind.STATIC
        or refers_back(sentence)
        or _LOOKS_BACK.occurs_in(sentence)
        or ONE_WAY.search(sentence)
        or (ADVICE.search(sentence) and has_cue_word(sentence))
    )
