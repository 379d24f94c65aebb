"""Which change words are about time, and which way each mention has gone."""

from mrid.text.labeling.phrases import ARTICLE, AT, CHANGE_KINDS, PLACE, PLAIN, THAN, Cue, Mention, Phrase, side_of
from mrid.text.labeling.scope import Reach, reach
from mrid.text.labeling.terms import Term
from mrid.text.labels import BILATERAL, POSITIVE
from mrid.text.vocabulary import OPPOSITE

_DIRECTION = {
    "improving": "improving",
    "gone": "improving",
    "stable": "stable",
    "persisting": "stable",
    "worsening": "worsening",
    "new": "worsening",
    "arriving": "worsening",
    "denser": "worsening",
}
_WEAK = ("persisting", "arriving")
_PERFECT = Term("verb", "perfect")
_ENLARGED = Term("size", POSITIVE)
_SPAN = Term("time", "span")


def mark_changes(phrases: list[Phrase]) -> None:
    speaks_of_time = any(phrase.has("time") for phrase in phrases)
    for index, phrase in enumerate(phrases):
        for at, term in enumerate(phrase.terms):
            if term == _ENLARGED and phrase.terms[at + 1 : at + 2] == [_SPAN]:  # "enlarged since yesterday"
                term = Term("change", "worsening")
            if term.kind not in CHANGE_KINDS or term.value not in _DIRECTION:
                continue
            found = reach(phrases, index, at)
            if term.kind == "comparative" and _is_spatial(phrase, at, found):
                continue
            dated = speaks_of_time or _PERFECT in phrase.terms[:at]
            if not dated and _describes_level(term, found):
                _mark_enlarged(term, found.direct)
                continue
            _mark_enlarged(term, found.direct + found.shared)
            rank = 0 if term.value in _WEAK else 2
            for mention in found.direct:
                _add_cue(mention, term, rank, _own_side(phrase, at, found, mention))
            for mention in found.shared:
                _add_cue(mention, term, rank - 1, None)


def directions(mention: Mention) -> list[tuple[str | None, str]]:
    """One direction per side. "Stable or slightly better" is better; "developing or resolving" is neither."""
    top = max((cue.rank for cue in mention.cues), default=0)
    by_side: dict[str | None, set[str]] = {}
    for cue in mention.cues:
        if cue.rank == top:
            by_side.setdefault(cue.side or mention.side, set()).add(_DIRECTION[cue.value])
    chosen = {side: ways - {"stable"} or ways for side, ways in by_side.items()}
    return [(side, min(ways)) for side, ways in chosen.items() if len(ways) == 1]


def _describes_level(term: Term, found: Reach) -> bool:
    """Whether "increased" can mean "more than is normal", as it does in "increased interstitial markings"."""
    if term.kind != "level":
        return False
    has_level = any(mention.term.kind in ("density", "organ", "neutral") for mention in found.direct)
    return term.value == "denser" or has_level or not found.direct


def _mark_enlarged(term: Term, mentions: list[Mention]) -> None:
    if term.value == "worsening":
        for mention in mentions:
            mention.size = mention.size or POSITIVE


def _add_cue(mention: Mention, term: Term, rank: int, side: str | None) -> None:
    # More aeration is less opacity, though better aeration is better.
    inverse = mention.term.kind == "clearness" and term.kind in ("level", "amount")
    mention.cues.append(Cue(OPPOSITE.get(term.value, term.value) if inverse else term.value, rank, side))


def _is_spatial(phrase: Phrase, at: int, found: Reach) -> bool:
    """Whether "larger" compares two places on one film."""
    after = phrase.terms[at + 1 :]
    if THAN in after:
        other = after[after.index(THAN) + 1 :]
        return not any(term.kind in ("time", "verb") for term in other) and (
            not other or any(term.kind in ("side", "finding") or term == PLACE for term in other)
        )
    if phrase.has("time") or _PERFECT in phrase.terms:
        return False
    following = next((term for term in after if term != PLAIN), None)
    if found.form == "before":  # "a larger nodule" is one of two
        return not found.direct or (ARTICLE in phrase.terms[:at] and found.direct[0].term.value == "lung_lesion")
    return following in (AT, PLACE)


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
