"""A sentence's reading beside its words, for callers that quote or rewrite it."""

from dataclasses import dataclass
from functools import lru_cache

from mrid.text.reading.phrases import Mention, Phrase
from mrid.text.reading.statements import MAX_TERMS, read_sentence
from mrid.text.reading.terms import RECENT_SENTENCES, Lexicon, Token


@dataclass(frozen=True, eq=False, slots=True)
class Reading:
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
    return Reading(text, tokens, read_sentence(terms, True) if len(terms) <= MAX_TERMS else [])
