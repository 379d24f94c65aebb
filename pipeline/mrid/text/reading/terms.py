"""Turning a sentence into the terms of the lexicon, with spaCy's phrase matcher."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import product
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from mrid.errors import MridError
from mrid.text.reading.measures import spell_out_measures
from mrid.text.vocabulary import (
    FINDINGS,
    NO_FINDING,
    Vocabulary,
    lexicon_file,
    read_lexicon_file,
)

OTHER = "other"

# The kinds of term that name a thing. Their value is a finding, or OTHER.
FINDING_KINDS = ("finding", "density", "organ", "sign", "clearness")
OTHER_KINDS = ("abnormal", "hardware", "elsewhere", "neutral", "clinical")
THING_KINDS = frozenset(FINDING_KINDS + OTHER_KINDS)

_CHOICES = re.compile(r"\(([^()]*\|[^()]*)\)")
_ADVERB = re.compile(r"[^a]ly$")
_NUMBER = re.compile(r"\d+(?: ?\. ?\d+)?")
_PIECE = re.compile(r"[^\W_]+|'s\b|[,;/()?&>#]|_(?!_)")


class Term(NamedTuple):
    """A section and a key of cues.toml, or a key and a section of findings.toml."""

    kind: str
    value: str


UNKNOWN, PLAIN = Term("word", "unknown"), Term("word", "plain")
FILM = Term("noun", "film")


class Lexicon:
    """The packaged findings.toml and cues.toml, or in place of either, the one in `folder`."""

    def __init__(self, folder: Path | None = None) -> None:
        self.vocabulary = Vocabulary.read(folder)
        phrases = _read_phrases(folder, self.vocabulary)

        # spaCy takes seconds to import, which a stage that labels nothing should not pay.
        import spacy
        from spacy.matcher import PhraseMatcher
        from spacy.tokens import Doc

        vocabulary = spacy.blank("en").vocab
        self._doc = partial(Doc, vocabulary)
        self._matcher = PhraseMatcher(vocabulary)
        self._terms: dict[int, list[Term]] = {}
        for phrase, terms in phrases.items():
            self._matcher.add(phrase, [self._doc(phrase.split())])
            # A phrase with several parts reads as a link, then cues, then things.
            in_order = sorted(terms, key=lambda term: (term.kind != "link", term.kind in THING_KINDS))
            self._terms[vocabulary.strings[phrase]] = in_order

    def terms(self, sentence: str) -> tuple[Term, ...]:
        """Read from the left, taking the longest phrase each time. An unlisted word, adverbs aside, is UNKNOWN."""
        words = _words(spell_out_measures(sentence))
        matches = sorted(self._matcher(self._doc(words)), key=itemgetter(2))
        longest = {start: (end, key) for key, start, end in matches}
        terms: list[Term] = []
        position = 0
        while position < len(words):
            if position in longest:
                position, key = longest[position]
                terms += self._terms[key]
            else:
                terms.append(PLAIN if _ADVERB.search(words[position]) else UNKNOWN)
                position += 1
        return tuple(terms)


def _words(text: str) -> list[str]:
    """Words and the marks that matter, so that typed and generated text look alike. Every number becomes #."""
    return _PIECE.findall(_NUMBER.sub(" # ", text.lower().replace("\u2019", "'").replace("n't", " not")))


def _expand(pattern: str) -> Iterator[str]:
    parts = _CHOICES.split(pattern)
    for words in product(*(part.split("|") if index % 2 else [part] for index, part in enumerate(parts))):
        if phrase := " ".join(_words("".join(words))):
            yield phrase


def _read_phrases(folder: Path | None, vocabulary: Vocabulary) -> dict[str, list[Term]]:
    named = [finding for finding in vocabulary.observations.clinical if finding != NO_FINDING]
    finding_keys = dict.fromkeys(named, FINDING_KINDS) | {OTHER: OTHER_KINDS}
    cue_keys = {section: tuple(table) for section, table in read_lexicon_file(lexicon_file(None, "cues.toml")).items()}

    entries = [
        (Term(key, section), pattern) for section, key, pattern in _entries(folder, "findings.toml", finding_keys)
    ]
    if unspoken := sorted(set(named) - set(FINDINGS) - {term.value for term, _ in entries}):
        raise MridError(
            f"findings.toml has no words for {', '.join(unspoken)}, which observations.toml lists. Add some."
        )
    entries += [(Term(section, key), pattern) for section, key, pattern in _entries(folder, "cues.toml", cue_keys)]
    phrases: dict[str, list[Term]] = {}
    for term, pattern in entries:
        for phrase in _expand(pattern):
            if term not in phrases.setdefault(phrase, []):
                phrases[phrase].append(term)
    # "No change" is a negation and a change word, like "no significant change".
    paper = {word: [Term("change", way)] for way, words in vocabulary.changes for word in words if " " not in word}
    return paper | phrases


def _entries(folder: Path | None, name: str, keys: Mapping[str, tuple[str, ...]]) -> Iterator[tuple[str, str, str]]:
    path = lexicon_file(folder, name)
    for section, table in read_lexicon_file(path).items():
        if section not in keys or not isinstance(table, dict):
            raise MridError(f"{path}: unknown section [{section}]. Use one of: {', '.join(keys)}.")
        for key, patterns in table.items():
            if key not in keys[section]:
                raise MridError(f"{path}: unknown key {key} in [{section}]. Use one of: {', '.join(keys[section])}.")
            if not isinstance(patterns, list) or not all(isinstance(pattern, str) for pattern in patterns):
                raise MridError(f'{path}: {key} in [{section}] must be a list of phrases, such as ["one", "two"].')
            yield from ((section, key, pattern) for pattern in patterns)
