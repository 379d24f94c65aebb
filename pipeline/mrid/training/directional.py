"""Which reports would be false of their own pair swapped."""

from functools import lru_cache

from mrid.reversal.clauses import Kind
from mrid.reversal.decompose import classify
from mrid.text.sentences import split_sentences


@lru_cache(maxsize=1 << 19)  # MIMIC's reports, forward and reversed
def states_a_direction(text: str) -> bool:
    """By reversal's reading, to which "no new opacity", "unchanged" and "the heart is enlarged" give no direction."""
    return any(classify(sentence) is Kind.DIRECTIONAL for sentence in split_sentences(text))
