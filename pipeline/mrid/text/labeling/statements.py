"""What one sentence states."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mrid.text.labeling.direction import directions, mark_changes
from mrid.text.labeling.phrases import BESIDE, PRONOUN, Mention, Phrase, read_phrases
from mrid.text.labeling.presence import fold_negations, mark_presence
from mrid.text.labeling.terms import OTHER, Term
from mrid.text.labels import NEGATIVE, POSITIVE, UNCERTAIN

# The finding of a "this" that points at the sentence before.
EARLIER = "earlier"

ORGAN_FINDINGS = ("cardiomegaly", "enlarged_cardiomediastinum")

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


def read_statements(terms: tuple[Term, ...], report_compares: bool) -> tuple[Statement, ...]:
    """`report_compares` settles "increased opacity", which is a change only if there is a study to compare with."""
    statements = []
    for piece in _pieces(terms):
        phrases = read_phrases(piece)
        fold_negations(phrases)
        mark_presence(phrases)
        mark_changes(phrases, report_compares)
        for phrase in phrases:
            for mention in phrase.mentions:
                if not (_is_broken_hardware(phrase, mention) or _is_elsewhere(phrase, mention)):
                    statements += _statements(mention)
    return tuple(dict.fromkeys(statements))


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


def _statements(mention: Mention) -> list[Statement]:
    kind, finding = mention.term
    if mention.term == PRONOUN:
        finding = EARLIER
    status = _status(mention)
    changes: Sequence[tuple[str | None, str | None]] = directions(mention) if _can_change(mention) else []
    gone = {cue.side for cue in mention.cues if cue.value in ("gone", "removed")}
    if gone and all(way == "improving" for _, way in changes) and gone & {None, mention.side}:
        status = NEGATIVE
    tentative = all(cue.rank <= 0 for cue in mention.cues)
    statements = [
        Statement(finding, status, None, direction, tentative)
        if finding in ORGAN_FINDINGS
        else Statement(finding, status, side, direction, tentative, mention.side or side)
        for side, direction in changes or [(mention.side, None)]
    ]
    if kind == "sign":  # congestion is not called edema, but the film is not normal either
        return [Statement(OTHER, status, None, None), *(statement._replace(status=None) for statement in statements)]
    if kind in ("clearness", "neutral", "hardware", "elsewhere"):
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
        possible = ("improving", "gone") if mention.size else ("improving", "gone", "stable")
        return any(cue.value in possible for cue in mention.cues)
    if mention.term.kind == "clearness":
        return any(cue.value in ("improving", "worsening") for cue in mention.cues)
    return True
