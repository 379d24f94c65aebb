"""Which change words are about time, and which way each mention has gone."""

from itertools import pairwise

from mrid.text.labels import BILATERAL, LEFT, POSITIVE, RIGHT
from mrid.text.reading.phrases import (
    ARTICLE,
    AT,
    CHANGE_KINDS,
    PLACE,
    PRONOUN,
    QUALITY,
    THAN,
    Cue,
    Mention,
    Phrase,
    side_of,
)
from mrid.text.reading.scope import Reach, reach
from mrid.text.reading.terms import PLAIN, THING_KINDS, UNKNOWN, Term
from mrid.text.vocabulary import OPPOSITE

DIRECTION = {
    "improving": "improving",
    "gone": "improving",
    "removed": "improving",
    "less": "improving",
    "stable": "stable",
    "persisting": "stable",
    "unimproved": "stable",
    "worsening": "worsening",
    "new": "worsening",
    "arriving": "worsening",
    "denser": "worsening",
    "ambiguous": "worsening",
    "more": "worsening",
}
# More of these is better.
AIR_KINDS = ("clearness", "inflation")
_WEAK = ("persisting", "unimproved", "arriving")
_PERFECT = Term("verb", "perfect")
_SINGULAR = Term("verb", "singular")
_ENLARGED = Term("size", POSITIVE)
_SPAN = Term("time", "span")


def mark_changes(phrases: list[Phrase], report_compares: bool) -> None:
    speaks_of_time = any(phrase.has("time") for phrase in phrases)
    levels = set()
    for index, phrase in enumerate(phrases):
        for at, term in enumerate(phrase.terms):
            if term == _ENLARGED and phrase.terms[at + 1 : at + 2] == [_SPAN]:  # "enlarged since yesterday"
                term = Term("change", "worsening")
            if term.kind not in CHANGE_KINDS or term.value not in DIRECTION:
                continue
            found = reach(phrases, index, at)
            if term.kind == "comparative" and _is_spatial(phrase, at, found) and not _differs_by_side(phrases, index):
                continue
            dated = speaks_of_time or _PERFECT in phrase.terms[:at] or (report_compares and term.value == "ambiguous")
            if not dated and _describes_level(term, found):
                _mark_enlarged(term, found.direct)
                continue
            _mark_enlarged(term, found.direct + found.shared)
            # The main clause outranks a relative one: "edema, which worsened yesterday, has improved".
            rank = 0 if term.value in _WEAK else 2 if phrase.link == "which" else 3
            position = phrase.positions[at]
            if found.form == "before" and _describes_level(term, found):
                levels.add(position)
            if not found.direct and not found.shared:
                phrase.loose_cues += (Cue(term.value, rank, side_of(phrase.terms), position),)
            for mention in found.direct:
                _add_cue(mention, term, rank, _own_side(phrase, at, found, mention), position)
            for mention in found.shared:
                side = None if found.direct else mention.side or side_of(phrase.terms[at:])
                _add_cue(mention, term, 1 if rank else -1, side, position)
    if levels:
        _drop_levels_in_names(phrases, levels)
    for last, phrase in pairwise(phrases):  # "the effusion has increased, as has the edema"
        if phrase.link == "likewise" and last.mentions and phrase.mentions and not phrase.mentions[0].cues:
            phrase.mentions[0].cues = [cue._replace(side=None) for cue in last.mentions[-1].cues]


def depends_on_report(terms: tuple[Term, ...]) -> bool:
    """Whether `report_compares` can alter what `mark_changes` makes of `terms`."""
    return any(term.value == "ambiguous" for term in terms)


def directions(mention: Mention) -> list[tuple[str | None, str]]:
    """One direction per side. "Stable or slightly better" is better; "developing or resolving" is neither."""
    top = max((cue.rank for cue in mention.cues), default=0)
    by_side: dict[str | None, set[str]] = {}
    for cue in mention.cues:
        if cue.rank == top:
            by_side.setdefault(cue.side or mention.side, set()).add(DIRECTION[cue.value])
    chosen = {side: ways - {"stable"} or ways for side, ways in by_side.items()}
    return [(side, min(ways)) for side, ways in chosen.items() if len(ways) == 1]


def _describes_level(term: Term, found: Reach) -> bool:
    """Whether "increased" can mean "more than is normal", as it does in "increased interstitial markings"."""
    if term.kind != "level":
        return False
    has_level = any(mention.term.kind in ("density", "organ", "neutral", "inflation") for mention in found.direct)
    return term.value in ("denser", "ambiguous") or has_level or not found.direct


def _drop_levels_in_names(phrases: list[Phrase], levels: set[int]) -> None:
    """In "the increased opacity is unchanged" and "persistent increased density", "increased" is no change."""
    for mention in (mention for phrase in phrases for mention in phrase.mentions):
        others = [cue for cue in mention.cues if cue.position not in levels]
        if any(cue.side is None and (cue.rank > 1 or cue.position + 1 in levels) for cue in others):
            mention.cues = others


def _mark_enlarged(term: Term, mentions: list[Mention]) -> None:
    if term.value == "worsening":
        for mention in mentions:
            mention.size = mention.size or POSITIVE


def _add_cue(mention: Mention, term: Term, rank: int, side: str | None, position: int) -> None:
    # More aeration is less opacity, though better aeration is better.
    is_quantity = term.kind in ("level", "amount") or term.value in ("more", "less")
    value = DIRECTION[term.value] if is_quantity else term.value
    if is_quantity and mention.term.kind in AIR_KINDS:
        value = OPPOSITE[value]
    mention.cues.append(Cue(value, rank, side, position))


def _is_spatial(phrase: Phrase, at: int, found: Reach) -> bool:
    """Whether "larger" compares two things on one film."""
    after = phrase.terms[at + 1 :]
    is_adverb = phrase.terms[at].value in ("more", "less")
    if is_adverb and after[:1] in ([UNKNOWN], [PLAIN], [PLACE]):  # "more rounded", "more anteriorly"
        return True
    if THAN in after:
        return not _is_earlier_study(after[after.index(THAN) + 1 :])
    if phrase.has("time") or _PERFECT in phrase.terms:
        return False
    following = next((term for term in after if term != PLAIN), None)
    if found.form == "before":  # "a larger nodule" is one of two, and so is "a more focal opacity"
        is_one_of_two = ARTICLE in phrase.terms[:at] and (
            is_adverb or any(m.term.value == "lung_lesion" for m in found.direct)
        )
        return not found.direct or is_one_of_two or (is_adverb and following == QUALITY)
    if following not in (AT, PLACE) or not any(term == PLACE or term.kind == "side" for term in after):
        return False
    # One effusion that "is larger on the left" has grown there. Of two that "are", the left is the larger.
    is_single = found.form == "after" and _SINGULAR in phrase.terms[:at]
    return not (is_single and side_of(phrase.terms) not in (None, BILATERAL))


def _differs_by_side(phrases: list[Phrase], index: int) -> bool:
    """Whether each side has a change of its own: "better on the right and worse on the left"."""
    for first, second in pairwise(phrases[max(index - 1, 0) : index + 2]):
        if not second.mentions and {_changed_side(first), _changed_side(second)} == {LEFT, RIGHT}:
            return True
    return False


def _changed_side(phrase: Phrase) -> str | None:
    cues = [at for at, term in enumerate(phrase.terms) if term.kind in CHANGE_KINDS and term.value in DIRECTION]
    if not cues or phrase.terms[cues[-1]].value in ("more", "less") or THAN in phrase.terms:
        return None
    return side_of(phrase.terms[cues[-1] :])


def _is_earlier_study(terms: list[Term]) -> bool:
    """Whether what follows "than" is a time, and not another place or thing."""
    for term in terms:
        if term.kind == "time":
            return True
        if term == PLACE or term.kind == "side" or term.kind in THING_KINDS:
            return False
    return bool(terms) and (terms[0] in (AT, PRONOUN) or UNKNOWN not in terms)


def _own_side(phrase: Phrase, at: int, found: Reach, mention: Mention) -> str | None:
    """The side of this cue alone, as in "stable right and increased left effusions"."""
    if found.form == "apart":
        return side_of(phrase.terms[: phrase.terms.index(THAN) if THAN in phrase.terms else None])
    if mention.side != BILATERAL:
        return None
    end = mention.at if found.form == "before" else len(phrase.terms)
    end = next((later for later in range(at + 1, end) if phrase.terms[later].kind in CHANGE_KINDS), end)
    has_others = sum(term.kind in CHANGE_KINDS for term in phrase.terms) > 1
    return side_of(phrase.terms[at:end]) if has_others or found.form == "after" else None
