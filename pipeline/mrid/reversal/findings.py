"""Holding a reversed report to the findings of the film that is now current, which are those of the prior report."""

from collections.abc import Iterable, Sequence

from mrid.reversal.changes import DEVICES
from mrid.reversal.decompose import Claim, classify, stated
from mrid.reversal.rules.restate import on_its_own_film
from mrid.text.labels import NEGATIVE, POSITIVE
from mrid.text.reading.sentence import read
from mrid.text.reading.terms import Lexicon


def claims(sentences: Iterable[str], lexicon: Lexicon) -> set[Claim]:
    return {claim for sentence in sentences for claim in classify(sentence, lexicon).claims}


def is_stated(claim: Claim, prior: set[Claim]) -> bool:
    return any(claim.is_of(other) and other.status != NEGATIVE for other in prior)


def contradicts(claim: Claim, prior: set[Claim]) -> bool:
    """ "The effusion has decreased" contradicts "No effusion", and "has resolved" contradicts "Small effusion"."""
    if claim.finding == DEVICES:  # One tube can go while another stays.
        return False
    if claim.status == NEGATIVE:
        return is_stated(claim, prior)
    stated_sizes = [other.grades for other in prior if claim.is_of(other) and other.status != NEGATIVE]
    if not stated_sizes:
        return any(map(claim.is_of, prior))
    # "Stable large effusion" contradicts "Small effusion".
    return bool(claim.grades) and any(stated_sizes) and not any(claim.grades & sizes for sizes in stated_sizes)


def restated(sentence: str, said: set[Claim], lexicon: Lexicon) -> Sequence[str]:
    """A plain sentence for each finding of `sentence` that has not been `said`."""
    if not any(_is_missing(claim, said) for claim in classify(sentence, lexicon).claims):
        return []
    reading = read(sentence, lexicon)
    return [
        on_its_own_film(reading, phrase, mention, side, found[0].status == POSITIVE)
        for phrase, mention, side, found in stated(reading)
        if any(_is_missing(claim, said) for claim in found)
    ]


def _is_missing(claim: Claim, said: set[Claim]) -> bool:
    return claim.status != NEGATIVE and not any(
        other.finding == claim.finding and claim.side in (other.side, None) and other.status in (claim.status, POSITIVE)
        for other in said
    )
