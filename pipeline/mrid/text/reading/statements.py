"""What one sentence states: as statements for the labeler, and beside its words for those who rewrite it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from mrid.text.labels import BILATERAL, LEFT, NEGATIVE, OVERALL, POSITIVE, RIGHT, UNCERTAIN
from mrid.text.reading.direction import directions, mark_changes
from mrid.text.reading.phrases import PRONOUN, Mention, Phrase, read_phrases
from mrid.text.reading.presence import fold_negations, mark_presence
from mrid.text.reading.terms import BESIDE, FILM, OTHER, RECENT_SENTENCES, THING_KINDS, UNKNOWN, Lexicon, Term, Token

# The finding of a "this" that points at the sentence before.
EARLIER = "earlier"
# "The appearances" points there too, or else at the whole film.
APPEARANCES = Term("noun", "appearances")
POINTERS = (EARLIER, APPEARANCES.value)

ORGAN_FINDINGS = ("cardiomegaly", "enlarged_cardiomediastinum")
WHOLE_FILM = Term("film", OVERALL)
# A film gets better or worse. It is never new, and never more or less.
_OF_A_FILM = ("improving", "gone", "stable", "unimproved", "worsening")
_OF_NO_PART = (FILM, APPEARANCES, Term("noun", "occasion"))
_STATES = ("change", "comparative")
_OTHER_SIDE: dict[str | None, str] = {LEFT: RIGHT, RIGHT: LEFT}

# The rules compare a sentence's phrases with each other, so endless text is read in pieces to keep the time linear.
MAX_TERMS = 120


class Statement(NamedTuple):
    """`status` is None when the words neither assert nor deny the finding, as "improved aeration" does not."""

    finding: str
    status: str | None
    side: str | None
    direction: str | None
    tentative: bool = False  # "persistent" gives way to a plainer word elsewhere in the report
    found_on: str | None = None  # both sides in "bilateral effusions, increased on the left", where `side` is left


@dataclass(frozen=True, eq=False, slots=True)
class Reading:
    """A sentence's phrases beside its words."""

    text: str
    tokens: list[Token]
    """A phrase's `positions` and a cue's `position` index these."""
    phrases: list[Phrase]
    """A sentence of more than MAX_TERMS terms has none."""

    def mentions(self) -> list[tuple[Phrase, Mention]]:
        return [(phrase, mention) for phrase in self.phrases for mention in phrase.mentions]

    def words_of(self, phrase: Phrase, mention: Mention) -> str:
        return self.tokens[phrase.positions[mention.at]].words


@lru_cache(RECENT_SENTENCES)
def read(sentence: str, lexicon: Lexicon) -> Reading:
    """`sentence`, read as part of a report that compares with an earlier study."""
    text, tokens = lexicon.tokens(sentence)
    terms = tuple([token.term for token in tokens])
    return Reading(text, tokens, _read_sentence(terms, True) if len(terms) <= MAX_TERMS else [])


def read_statements(terms: tuple[Term, ...], report_compares: bool) -> tuple[Statement, ...]:
    phrases = (phrase for piece in _pieces(terms) for phrase in _read_sentence(piece, report_compares))
    stated = (one for phrase in phrases for mention in phrase.mentions for one in statements_of(phrase, mention))
    return tuple(dict.fromkeys(stated))


def statements_of(phrase: Phrase, mention: Mention) -> list[Statement]:
    if _is_broken_hardware(phrase, mention) or _is_elsewhere(phrase, mention):
        return []
    kind, finding = mention.term
    if mention.term == PRONOUN:
        finding = EARLIER
    status = _status(mention)
    changes: Sequence[tuple[str | None, str | None]] = directions(mention) if _can_change(mention) else []
    gone = {cue.side for cue in mention.cues if cue.value in ("gone", "removed")}
    if gone and all(way == "improving" for _, way in changes) and gone & {None, mention.side}:
        status = NEGATIVE
    tentative = all(cue.rank <= 0 for cue in mention.cues)
    statements = []
    for side, direction in changes or [(mention.side, None)]:
        if finding in ORGAN_FINDINGS:
            statements.append(Statement(finding, status, None, direction, tentative))
        elif mention.side == BILATERAL:
            found_on = _OTHER_SIDE.get(side) if side in gone else None
            statements.append(Statement(finding, status, side, direction, tentative, found_on or BILATERAL))
        else:  # In "the left effusion has resolved and the right is larger", each side has its own status.
            went = direction == "improving" and (side in gone or (None in gone and side == mention.side))
            statements.append(Statement(finding, NEGATIVE if went else status, side, direction, tentative, side))
    if kind == "sign":  # congestion is not called edema, but the film is not normal either
        return [Statement(OTHER, status, None, None), *(statement._replace(status=None) for statement in statements)]
    if kind in ("clearness", "inflation", "neutral", "hardware", "elsewhere", "clinical", "film"):
        return [statement._replace(status=None) for statement in statements]
    return statements


@lru_cache(RECENT_SENTENCES)
def _read_sentence(terms: tuple[Term, ...], report_compares: bool) -> list[Phrase]:
    """The phrases of a sentence of at most MAX_TERMS terms, with all that it says of each mention.

    `report_compares` settles "increased opacity", which is a change only if there is a study to compare with.
    The result is shared between callers, so it is never to be changed.
    """
    phrases = read_phrases(terms)
    fold_negations(phrases)
    mark_presence(phrases)
    mark_changes(phrases, report_compares)
    if APPEARANCES in terms or any(phrase.loose_cues for phrase in phrases):
        _mark_whole_film(phrases, terms)
    return phrases


def _mark_whole_film(phrases: list[Phrase], terms: tuple[Term, ...]) -> None:
    """Give the film a change that names nothing else, unless the sentence goes on to say what has changed."""
    mentions = (mention for phrase in phrases for mention in phrase.mentions if mention.term.value != OTHER)
    if any(cue.rank > 0 and one.term != PRONOUN and _can_change(one) for one in mentions for cue in one.cues):
        return
    named = False
    for phrase in phrases:
        # After "the trachea is midline", a bare "unchanged" is of the trachea.
        is_free = not named or phrase.link == "stop"
        words = [terms[position] for position in phrase.positions]
        named = any(_names_another_thing(term) for term in words) or (named and not is_free)
        cues = [cue for cue in phrase.loose_cues if cue.value in _OF_A_FILM and terms[cue.position].kind in _STATES]
        if phrase.mentions and phrase.mentions[0].term == PRONOUN and APPEARANCES in words:
            phrase.mentions[0].term = APPEARANCES
        elif cues and is_free and not named and not phrase.mentions and not phrase.has("negation"):
            phrase.mentions.append(Mention(WHOLE_FILM, phrase.positions.index(cues[0].position), cues=cues))
            phrase.loose_cues = ()


def _names_another_thing(term: Term) -> bool:
    return (
        term == UNKNOWN
        or term.kind in THING_KINDS
        or term.kind == "size"
        or (term.kind == "noun" and term not in _OF_NO_PART)
    )


def _pieces(terms: tuple[Term, ...]) -> Iterator[tuple[Term, ...]]:
    """Cut before a negation where there is one, so that it stays with what it denies."""
    start = 0
    while len(terms) - start > MAX_TERMS:
        limit = start + MAX_TERMS
        end = next((at for at in range(limit, limit - MAX_TERMS // 2, -1) if terms[at].kind == "negation"), limit)
        yield terms[start:end]
        start = end
    yield terms[start:]


def _is_broken_hardware(phrase: Phrase, mention: Mention) -> bool:
    """A fractured wire or catheter is no fracture."""
    return mention.term.value == "fracture" and any(
        (other.term.kind == "hardware" or other.term.value == "support_devices")
        and BESIDE not in phrase.terms[min(other.at, mention.at) : max(other.at, mention.at)]
        for other in phrase.mentions
    )


def _is_elsewhere(phrase: Phrase, mention: Mention) -> bool:
    """As in "hip fracture" and "edema of the legs"."""
    return mention.term.value in ("fracture", "edema", "pleural_effusion") and phrase.has("elsewhere")


def _status(mention: Mention) -> str | None:
    status = mention.size if mention.term.kind == "organ" else POSITIVE
    if mention.term.kind == "density" and mention.size == NEGATIVE:
        return NEGATIVE
    if status is None or status == NEGATIVE:
        return status
    return NEGATIVE if mention.denied else UNCERTAIN if mention.hedged else status


def _can_change(mention: Mention) -> bool:
    """A device gets neither better nor worse, and neither does what is absent, unless it has just gone."""
    if mention.term.value in (OTHER, "support_devices"):
        return False
    if mention.denied:
        return any(cue[:3] == ("gone", 1, None) for cue in mention.cues)
    if mention.term.kind == "organ" and mention.size in (None, NEGATIVE):
        possible = ("improving", "gone") if mention.size else ("improving", "gone", "stable")
        return any(cue.value in possible for cue in mention.cues)
    if mention.term.kind == "clearness":
        return any(cue.value in ("improving", "worsening") for cue in mention.cues)
    return True
