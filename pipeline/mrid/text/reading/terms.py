"""Turning a sentence into the terms of the lexicon, with spaCy's phrase matcher."""

import re
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache, partial
from itertools import pairwise, product
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from mrid.errors import MridError
from mrid.imports import import_lean
from mrid.text.layout import ANSWERED_QUESTION
from mrid.text.reading.measures import spell_out_measures
from mrid.text.vocabulary import (
    FINDINGS,
    LEXICON_FILES,
    NO_FINDING,
    Vocabulary,
    lexicon_file,
    read_lexicon_file,
)

OTHER = "other"
KEPT_LEXICONS = 8
RECENT_SENTENCES = 1 << 13  # The labeler and reversal ask about one sentence in turn.

# The kinds of term that name a thing. Their value is a finding, or OTHER.
FINDING_KINDS = ("finding", "density", "organ", "sign", "clearness")
OTHER_KINDS = ("abnormal", "hardware", "elsewhere", "neutral", "inflation", "clinical")
THING_KINDS = frozenset(FINDING_KINDS + OTHER_KINDS)

_CHOICES = re.compile(r"\(([^()]*\|[^()]*)\)")
_ADVERB = re.compile(r"[^a]ly$")
_CONTRACTION = re.compile("n't", re.IGNORECASE)
_SIGNS = {"-": "absent", "+": "present", "-ve": "negative", "+ve": "positive", "+/-": "possible"}
_SIGN = re.compile(r"[(\[] ?([-+\u2013\u2212]|\+/-) ?[)\]]|(?<!\w)([-+]ve)\b|(?<=[^\W\d]:) ?0(?=[.,;]?$|[.,;] )")
_GAP = " ... "
_SITE_REACH = 12  # terms
_MAY_NEED_SPELLING = re.compile(r"[(\[:?'\u2019]|[-+]ve")  # Most sentences have none of these, and it is quick.
_PIECE = re.compile(r"[^\W\d_]+|\d+(?: ?\. ?\d+)?|'s\b|[,;/()?&>#]|_(?!_)")


class Term(NamedTuple):
    """A section and a key of cues.toml, or a key and a section of findings.toml."""

    kind: str
    value: str


class Token(NamedTuple):
    """A term where it stands in a sentence. The terms of a phrase that plays several parts share its place."""

    term: Term
    words: str
    """In lower case."""
    start: int
    end: int


UNKNOWN, PLAIN = Term("word", "unknown"), Term("word", "plain")
FILM, BESIDE = Term("noun", "film"), Term("word", "beside")
_Match = tuple[Term, str, int, int]  # with its phrase, and its first and last word


class Lexicon:
    """The packaged findings.toml and cues.toml, or in place of either, the one in `folder`."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder, self.vocabulary = folder, Vocabulary.read(folder)
        contents = tuple(lexicon_file(folder, name).read_bytes() for name in LEXICON_FILES)
        self._matcher = _compiled(folder, contents)

    def __reduce__(self) -> tuple[type, tuple[Path | None]]:
        """Another process reads the files itself."""
        return Lexicon, (self.folder,)

    def terms(self, sentence: str) -> tuple[Term, ...]:
        return tuple([term for term, _, _, _ in self._matcher.match(_words(spell_out_measures(sentence)))])

    def tokens(self, sentence: str) -> tuple[str, list[Token]]:
        """`sentence` with its contractions, signs and pairs of sizes spelled out, and where its terms stand there."""
        text = _spelled_out(spell_out_measures(sentence)).replace("\u0130", "I")  # the one letter that grows if lowered
        spans = [piece.span() for piece in _PIECE.finditer(text.lower())]
        matches = self._matcher.match(_words(text))
        return text, [Token(term, words, spans[first][0], spans[last][1]) for term, words, first, last in matches]


@cache
def packaged_lexicon() -> Lexicon:
    return Lexicon()


@lru_cache(KEPT_LEXICONS)
def _compiled(folder: Path | None, contents: tuple[bytes, ...]) -> "_Matcher":
    """`contents` are only the cache's key, so that an edited file is read again."""
    return _Matcher(_read_phrases(folder, Vocabulary.read(folder)))


class _Matcher:
    """Finds a lexicon's phrases among words."""

    def __init__(self, phrases: Mapping[str, list[Term]]) -> None:
        import_lean("spacy")  # only now, so that a stage that labels nothing does not pay for it
        from spacy.matcher import PhraseMatcher
        from spacy.tokens import Doc
        from spacy.vocab import Vocab

        vocabulary = Vocab()  # of no language, whose tokenizer and word shapes would go unused
        self._doc = partial(Doc, vocabulary)
        self._spacy = PhraseMatcher(vocabulary)
        self.match = lru_cache(RECENT_SENTENCES)(self._longest_phrases)
        self._phrases: dict[int, tuple[str, list[Term]]] = {}
        # For each word that names a finding only with its site: the sites, and what it then means.
        self._sited: dict[str, dict[tuple[str, ...], list[Term]]] = {}
        for phrase, terms in phrases.items():
            if _GAP in phrase:
                word, site = phrase.split(_GAP)
                self._sited.setdefault(word, {})[tuple(site.split())] = terms
                continue
            self._spacy.add(phrase, [self._doc(phrase.split())])
            # A phrase with several parts reads as a link, then cues, then things.
            in_order = sorted(terms, key=lambda term: (term.kind != "link", term.kind in THING_KINDS))
            self._phrases[vocabulary.strings[phrase]] = phrase, in_order

    def _longest_phrases(self, words: tuple[str, ...]) -> list[_Match]:
        """Read from the left, taking the longest phrase each time. An unlisted word, adverbs aside, is UNKNOWN."""
        matches = sorted(self._spacy(self._doc(list(words))), key=itemgetter(2))
        longest = {start: (end, key) for key, start, end in matches}
        found: list[_Match] = []
        start = 0
        while start < len(words):
            if start in longest:
                end, key = longest[start]
                phrase, terms = self._phrases[key]
                for term in terms:
                    found.append((term, phrase, start, end - 1))
            else:
                end = start + 1
                found.append((PLAIN if _ADVERB.search(words[start]) else UNKNOWN, words[start], start, start))
            start = end
        if self._sited.keys().isdisjoint(words):
            return found
        return [
            (term, *match[1:])
            for at, match in enumerate(found)
            for term in self._at_site(words, found, at) or match[:1]
        ]

    def _at_site(self, words: tuple[str, ...], found: list[_Match], at: int) -> list[Term]:
        """What `found[at]` means if one of its sites is named on either side, with nothing else named between."""
        if not (sites := self._sited.get(found[at][1])):
            return []
        for others in (found[at + 1 : at + _SITE_REACH], found[max(at - _SITE_REACH, 0) : at][::-1]):
            for (term, phrase, first, last), (_, following, _, _) in pairwise([*others, found[at]]):
                for site, terms in sites.items():
                    if site in (words[first : first + len(site)], words[max(last + 1 - len(site), 0) : last + 1]):
                        return terms
                is_listed = phrase in self._sited or (phrase in ("and", "or") and following in self._sited)
                is_elsewhere = term == BESIDE and phrase != "along"  # What lies along a surface is at it.
                if not is_listed and (term.kind == "link" or term.kind in THING_KINDS or is_elsewhere):
                    break
        return []


def _spelled_out(text: str) -> str:
    if not _MAY_NEED_SPELLING.search(text):
        return text
    text = _SIGN.sub(_sign_as_word, ANSWERED_QUESTION.sub(":", text.replace("\u2019", "'")))
    return _CONTRACTION.sub(" not", text) if "'" in text else text


def _sign_as_word(sign: re.Match[str]) -> str:
    return f" {_SIGNS.get(sign[1] or sign[2], _SIGNS['-'])} "


def _words(text: str) -> tuple[str, ...]:
    """Words and the marks that matter, so that typed and generated text look alike. Every number becomes #."""
    return tuple(["#" if word[0].isdecimal() else word for word in _PIECE.findall(_spelled_out(text).lower())])


def _expand(pattern: str) -> Iterator[str]:
    parts = _CHOICES.split(pattern)
    for words in product(*(part.split("|") if index % 2 else [part] for index, part in enumerate(parts))):
        if phrase := _GAP.join(" ".join(_words(part)) for part in "".join(words).split(_GAP, 1)):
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
