"""Whether the prior's static sentences and the inverted ones can describe the same film."""

from collections.abc import Sequence
from functools import lru_cache

from mrid.reversal.cues import Scale, find_cues, words
from mrid.text.labeler import RuleLabeler
from mrid.text.labels import LEFT, NEGATIVE, POSITIVE, RIGHT
from mrid.text.sentences import split_sentences

Claim = tuple[str, str, bool]  # finding, side, whether it is on the film

_SIDE = words("left|right")
_BOTH = words("bilateral(?:ly)?|both|bibasilar|bibasal")
_ANY_SIDE = "any"
# One tube can go while another stays, and these two are not findings.
_UNCHECKED = ("support_devices", "no_finding")


def contradicts(static: Sequence[str], inverted: Sequence[str], labeler: RuleLabeler) -> bool:
    """True if one sentence has a finding on the film and another has it absent.

    "The pneumothorax has decreased" contradicts "No pneumothorax", and "has resolved" agrees with it.
    """
    changed = {claim for text in inverted for claim in _all_claims(text, labeler)}
    if not changed:
        return False
    claims = changed.union(*(_claims(sentence, labeler) for sentence in static))
    return any(
        finding == other and present != other_present and (side == other_side or _ANY_SIDE in (side, other_side))
        for finding, side, present in changed
        for other, other_side, other_present in claims
    )


@lru_cache(maxsize=1 << 17)
def _all_claims(text: str, labeler: RuleLabeler) -> frozenset[Claim]:
    return frozenset(claim for sentence in split_sentences(text) for claim in _claims(sentence, labeler))


@lru_cache(maxsize=1 << 18)
def _claims(sentence: str, labeler: RuleLabeler) -> frozenset[Claim]:
    labels = labeler.label_sentences([sentence])
    if labels.findings.keys() <= set(_UNCHECKED):
        return frozenset()
    named = {LEFT, RIGHT} if _BOTH.search(sentence) else {side.lower() for side in _SIDE.findall(sentence)}
    gone = any(cue.scale is Scale.PRESENCE and not cue.rising for cue in find_cues(sentence, compared=True))
    claims = set()
    for finding, status in labels.findings.items():
        if finding in _UNCHECKED or status not in (POSITIVE, NEGATIVE):
            continue
        sides = {change.side for change in labels.changes if change.finding == finding and change.side in (LEFT, RIGHT)}
        claims |= {(finding, side or _ANY_SIDE, status == POSITIVE and not gone) for side in sides or named or {None}}
    return frozenset(claims)
