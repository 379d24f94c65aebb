"""What one sentence states. It depends on no other sentence, so it can be cached."""

from typing import NamedTuple

from mrid.text.labeling.direction import directions, mark_changes
from mrid.text.labeling.phrases import PRONOUN, Mention, Phrase, read_phrases
from mrid.text.labeling.presence import fold_negations, mark_presence
from mrid.text.labeling.terms import OTHER, Term
from mrid.text.labels import NEGATIVE, POSITIVE, UNCERTAIN

# The finding of a "this" that points at the sentence before.
EARLIER = "earlier"

_UNSIDED = ("cardiomegaly", "enlarged_cardiomediastinum")


class Statement(NamedTuple):
    """`status` is None when the words neither assert nor deny the finding, as "improved aeration" does not."""

    finding: str
    status: str | None
    side: str | None
    direction: str | None
    tentative: bool = False  # "persistent" gives way to a plainer word elsewhere in the report


def read_statements(terms: list[Term]) -> tuple[Statement, ...]:
    phrases = read_phrases(terms)
    fold_negations(phrases)
    mark_presence(phrases)
    mark_changes(phrases)
    return tuple(
        statement
        for phrase in phrases
        for mention in phrase.mentions
        if not _is_broken_hardware(phrase, mention)
        for statement in _statements(mention)
    )


def _is_broken_hardware(phrase: Phrase, mention: Mention) -> bool:
    """A fractured wire or catheter is no fracture."""
    return mention.term.value == "fracture" and any(
        (other.term.kind == "hardware" or other.term.value == "support_devices")
        and not any(term == Term("word", "beside") for term in phrase.terms[min(other.at, mention.at) : max(other.at, mention.at)])
        for other in phrase.mentions
    )


def _statements(mention: Mention) -> list[Statement]:
    kind, finding = mention.term
    if mention.term == PRONOUN:
        finding = EARLIER
    status = _status(mention)
    changes = directions(mention) if _can_change(mention) else []
    gone = {cue.side for cue in mention.cues if cue.value == "gone"}
    if gone and all(way == "improving" for _, way in changes) and gone & {None, mention.side}:
        status = NEGATIVE
    tentative = all(cue.rank <= 0 for cue in mention.cues)
    statements = [
        Statement(finding, status, None if finding in _UNSIDED else side, direction, tentative)
        for side, direction in changes or [(mention.side, None)]
    ]
    if kind == "sign":  # congestion is not called edema, but the film is not normal either
        return [Statement(OTHER, status, None, None), *(statement._replace(status=None) for statement in statements)]
    if kind in ("clearness", "neutral", "hardware"):
        return [statement._replace(status=None) for statement in statements]
    return statements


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
        return any(cue == ("gone", 1, None) for cue in mention.cues)
    if mention.term.kind == "organ" and mention.size in (None, NEGATIVE):
        return any(cue.value in ("improving", "gone") for cue in mention.cues)
    if mention.term.kind == "clearness":
        return any(cue.value in ("improving", "worsening") for cue in mention.cues)
    return True
