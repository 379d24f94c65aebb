"""Cutting a sentence's terms into phrases, each about one thing, and finding the side of each thing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from mrid.text.labels import BILATERAL
from mrid.text.reading.terms import PLAIN, THING_KINDS, UNKNOWN, Term

PRONOUN, ARTICLE, THAN, OF, AT = (Term("word", key) for key in ("pronoun", "article", "than", "of", "at"))
DEGREE, QUALITY, PLACE = (Term("word", key) for key in ("degree", "quality", "place"))
SEEN, NOT = Term("verb", "seen"), Term("negation", "before")
CHANGE_KINDS = ("change", "comparative", "amount", "level")
LIST_LINKS = ("comma", "and", "or", "slash")
_KIND = attrgetter("kind")
# To the rules, any other noun is as an unlisted word: it names something that is no finding.
_READ_AS = {"hidden": PLAIN, "appearances": PRONOUN}

# A side that is stated for a neighbour does not carry over to these: "left effusion and edema".
_DIFFUSE = ("edema", "cardiomegaly", "enlarged_cardiomediastinum")


class Cue(NamedTuple):
    """A change word that has reached a mention. Of several, those of the highest rank count."""

    value: str
    rank: int
    side: str | None
    position: int
    """Of its word, among the sentence's terms."""


@dataclass(eq=False, slots=True)
class Mention:
    """A thing that the sentence names, and what its cues have said of it so far."""

    term: Term
    at: int
    side: str | None = None
    size: str | None = None
    denied: bool = False
    hedged: bool = False
    cues: list[Cue] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Phrase:
    """The terms between two links. `link` is the one that opens it."""

    link: str
    terms: list[Term] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    """Where each of `terms` stands in the sentence."""
    mentions: list[Mention] = field(default_factory=list)
    loose_cues: tuple[Cue, ...] = ()
    """Changes that reached no mention."""

    def has(self, *kinds: str, start: int = 0, end: int | None = None) -> bool:
        for term in self.terms[start:end]:  # noqa: SIM110 (the reader's hottest loop, and any() doubles its time)
            if term.kind in kinds:
                return True
        return False

    def names_something(self) -> bool:
        return not THING_KINDS.isdisjoint(map(_KIND, self.terms))

    def has_finite_verb(self, start: int = 0, end: int | None = None) -> bool:
        return any(term.kind == "verb" and term != SEEN for term in self.terms[start:end])

    def is_clause(self) -> bool:
        """Whether it has a subject and a verb of its own."""
        return bool(self.mentions) and self.has("verb", start=self.mentions[0].at)


def read_phrases(terms: Sequence[Term]) -> list[Phrase]:
    phrases = _join_modifiers(_drop_asides(_cut(terms)))
    named = False
    for phrase in phrases:
        phrase.mentions = [Mention(term, at) for at, term in enumerate(phrase.terms) if term.kind in THING_KINDS]
        if not named and _opens_with_pronoun(phrase):
            phrase.mentions.insert(0, Mention(PRONOUN, phrase.terms.index(PRONOUN)))
        named = named or bool(phrase.mentions)
    _find_sides(phrases)
    return phrases


def side_of(terms: Iterable[Term]) -> str | None:
    sides = {term.value for term in terms if term.kind == "side"}
    return BILATERAL if len(sides) > 1 else next(iter(sides), None)


def closing_link(phrases: list[Phrase], index: int) -> str | None:
    """The link after the commas from `index` on. Without an "and" or "or" they are separate remarks, not a list."""
    return next((phrase.link for phrase in phrases[index:] if phrase.link != "comma"), None)


def _wrong_side(terms: Sequence[Term]) -> range:
    """Where the sentence names a side only to rule it out: "the effusion is on the right, not on the left"."""
    sides = [at for at, term in enumerate(terms) if term.kind == "side"] if NOT in terms else []
    for at in sides if len({terms[at] for at in sides}) > 1 else ():
        start, end = at, at + 1
        while start and terms[start - 1] in (AT, ARTICLE):
            start -= 1
        while end < len(terms) and terms[end] in (PLACE, PLAIN):
            end += 1
        if start and terms[start - 1] == NOT and (end == len(terms) or terms[end].kind == "link"):
            # The link goes too, in "not on the left but on the right" and in "the right, not left, effusion".
            joins = terms[end : end + 1] == (Term("link", "but"),) or not any(map(_is_thing, terms[:start]))
            return range(start - 1, end + joins)
    return range(0)


def _is_thing(term: Term) -> bool:
    return term.kind in THING_KINDS or term == PRONOUN


def _cut(terms: Sequence[Term]) -> list[Phrase]:
    phrases, skipped = [Phrase("stop")], _wrong_side(terms)
    for position, term in enumerate(terms):
        last = phrases[-1]
        if position in skipped:
            continue
        if term.kind != "link":
            last.terms.append(_READ_AS.get(term.value, UNKNOWN) if term.kind == "noun" else term)
            last.positions.append(position)
        elif last.terms:
            phrases.append(Phrase(term.value))
        elif last.link != "stop" and (last.link in LIST_LINKS or term.value == "stop"):
            last.link = term.value  # in ", and" or "and there", the second link is the one that counts
    return [phrase for phrase in phrases if phrase.terms]


def _drop_asides(phrases: list[Phrase]) -> list[Phrase]:
    """Remove advice, history and caveats: "follow up to resolution" reports no change."""
    if not any(phrase.has("aside") for phrase in phrases):
        return phrases
    kept: list[Phrase] = []
    advising = listing = False
    for index, phrase in enumerate(phrases):
        listing = listing and _only_names(phrase) and closing_link(phrases, index) in LIST_LINKS
        if listing:  # "history of pneumonia, edema and effusion"
            continue
        if advising and phrase.link not in ("comma", "but", "stop"):
            continue
        if advising and phrase.link == "stop" and not kept and not phrase.has("negation"):  # "if there is concern"
            continue
        at = next((at for at, term in enumerate(phrase.terms) if term.kind == "aside"), None)
        advising = at is not None and phrase.terms[at].value == "advice"
        if at is not None:
            listing = phrase.has(*THING_KINDS, start=at)
            start = 0 if phrase.terms[at].value == "caveat" else at
            del phrase.terms[start:], phrase.positions[start:]
        if phrase.terms:
            kept.append(phrase)
    return kept


def _only_names(phrase: Phrase) -> bool:
    return all(term.kind in THING_KINDS for term in phrase.terms)


def _join_modifiers(phrases: list[Phrase]) -> list[Phrase]:
    """Undo the cuts that fell inside the description of one thing."""
    joined: list[Phrase] = []
    for phrase in phrases:
        if joined and (_continues_place(joined[-1], phrase) or _awaits_noun(joined, phrase)):
            joined[-1].terms += phrase.terms
            joined[-1].positions += phrase.positions
        else:
            joined.append(phrase)
    return joined


def _is_place(term: Term) -> bool:
    return term == PLACE or term.kind == "side"


def _continues_place(last: Phrase, phrase: Phrase) -> bool:
    """As in "opacities in the right upper | and left lower lobes"."""
    first = next((term for term in phrase.terms if term not in (ARTICLE, AT)), UNKNOWN)
    return (
        phrase.link in LIST_LINKS
        and _is_place(last.terms[-1])
        and _is_place(first)
        and not phrase.names_something()
        and not (last.has(*CHANGE_KINDS) and phrase.has(*CHANGE_KINDS))
    )


def _awaits_noun(joined: list[Phrase], phrase: Phrase) -> bool:
    """As in "new | or worsening opacity" and "small right | and large left effusions"."""
    last = joined[-1]
    end = last.terms[-1]
    is_cue = end.kind in CHANGE_KINDS
    if last.names_something() or not (is_cue or _is_place(end) or end in (DEGREE, QUALITY) or end.kind == "size"):
        return False
    if phrase.link not in LIST_LINKS and not (is_cue and phrase.link == "but"):
        return False
    if is_cue and phrase.link in ("or", "slash") and phrase.terms[0].kind in CHANGE_KINDS and phrase.names_something():
        return True
    if last.link == "stop":
        return not any(term.kind == "verb" or term == UNKNOWN for term in last.terms[1:]) or not (
            is_cue or end.kind == "size"
        )
    if last.has("verb") or last.terms[0].kind == "negation":
        return (
            last.terms[0].kind == "negation" and end != Term("change", "any") and (phrase.link != "comma" or not is_cue)
        )
    # After a thing, it may be a comment on that thing: "cardiomegaly, unchanged, and a small effusion".
    comments = last.has(*CHANGE_KINDS, "size") and (
        last.link not in ("and", "with", "meaning") or any(before.has("verb") for before in joined[-2:-1])
    )
    return not comments or last.link == "meaning"


def _opens_with_pronoun(phrase: Phrase) -> bool:
    """Whether "this" stands for something in the sentence before, which it does not in "this effusion"."""
    if PRONOUN not in phrase.terms:
        return False
    at = phrase.terms.index(PRONOUN)
    if phrase.has(*THING_KINDS, end=at):  # "the effusion is larger than it was"
        return False
    following = phrase.terms[at + 1 :]
    first = next((term for term in following if term != PLAIN and term.kind != "time"), None)
    return first is None or first.kind in ("verb", "hedge") or (first.kind in CHANGE_KINDS and not phrase.mentions)


def _find_sides(phrases: list[Phrase]) -> None:
    for phrase in phrases:
        start = 0
        for mention in phrase.mentions:
            after = phrase.terms[mention.at :]
            end = after.index(THAN) if THAN in after else None
            mention.side = side_of(phrase.terms[start : mention.at]) or side_of(after[:end])
            start = mention.at
        for first, second in pairwise(phrase.mentions):
            if second.at == first.at + 1:  # "left pneumonic consolidation"
                _share_side(first, second)
    for last, phrase in pairwise(phrases):
        if not last.mentions:
            if phrase.mentions and phrase.link in ("comma", "stop", "with") and _is_setting(last):
                phrase.mentions[0].side = phrase.mentions[0].side or side_of(last.terms)
            continue
        first = last.mentions[-1]
        if not phrase.mentions:
            if phrase.link == "comma" and not phrase.has(*CHANGE_KINDS) and UNKNOWN not in phrase.terms:
                first.side = first.side or side_of(phrase.terms)  # "effusions, right greater than left"
        elif phrase.link in ("and", "or", "slash", "meaning"):
            second = phrase.mentions[0]
            if all(term == PLACE or term.kind == "hedge" for term in phrase.terms[: second.at]):
                _share_side(first, second)
                if not phrase.has("side", end=second.at) and not last.has("verb", start=first.at):
                    _share_side(second, first)
    for last, phrase in reversed(list(pairwise(phrases))):  # "opacity, consolidation and collapse at the left base"
        if phrase.link == "comma" and len(last.terms) == len(phrase.terms) == len(last.mentions) == len(
            phrase.mentions
        ):
            _share_side(phrase.mentions[0], last.mentions[-1])


def _is_setting(phrase: Phrase) -> bool:
    """Whether it only says where, as in "at the left base, | there is new opacity"."""
    return all(_is_place(term) or term in (AT, ARTICLE, OF, PLAIN) for term in phrase.terms)


def _share_side(source: Mention, target: Mention) -> None:
    if (
        target.side is None
        and target.term.value not in _DIFFUSE
        and source.term.kind not in ("neutral", "inflation", "hardware")
    ):
        target.side = source.side
