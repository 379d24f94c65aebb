"""What one change word is about, as a list of names that a new sentence can be built on."""

import re
from collections.abc import Collection
from typing import NamedTuple

from mrid.reversal.changes import DEVICES, StatedChange
from mrid.reversal.rules.names import CUE_IN_A_NOUN, NAMES_A_SIDE, Name, Unsure, name_of, on_side, place_in
from mrid.reversal.rules.roles import Role, roles_of, shape
from mrid.text.reading.phrases import CHANGE_KINDS, LIST_LINKS, Phrase, side_of
from mrid.text.reading.statements import Reading

# What may stand between a change word that is a noun and its name: "increase | in size of the known | effusion".
_NOUN_LINK = shape(
    "(?: and change )? filler*"
    "(?: [of in] (?: article? [filler unlisted] (?: and filler )? of )? article* [time change filler]*"
    "| article | (?= side) )"
)
# And between a name and its predicate, once the places are taken out: "effusion | at the base has since | grown".
_A_PLACE = shape("in article? [side place modifier unlisted thing hidden of and]+")
_BEFORE_PREDICATE = shape(
    "(?: ^ | [verb other and] ) [verb time filler hidden hedge size change article modifier and to]* $"
)
_LINKS = {"comma": ", ", "slash": "/", "or": " or "}
_COUNTED = re.compile(r"(?:both|some|several|many|few|multiple|numerous|two|three)\b")
# These do not resolve from one film to the next.
LASTING = re.compile(r"fracture|deformit|scar|fibrosis|calcification|granuloma|hernia|bronchiectasis|vertebra")
_GROWTH_OF = ("enlargement of", "widening of")
_SINGULAR = {"effusions": "effusion", "pneumothoraces": "pneumothorax"}


class Subject(NamedTuple):
    text: str
    place: str
    is_plural: bool
    frame: str
    """Where the change word stood: as an `adjective` within the name, a `noun` before it or a `predicate` after it."""

    def __str__(self) -> str:
        return f"{self.text} {self.place}".strip()

    @property
    def definite(self) -> str:
        return str(self) if _COUNTED.match(self.text) else f"the {self}"

    @property
    def as_new(self) -> str:
        return f"{self} {self.verb('is', 'are')} new" if _COUNTED.match(self.text) else f"new {self}"

    def verb(self, singular: str, plural: str) -> str:
        return plural if self.is_plural else singular


def subject_of_changes(reading: Reading, changes: list[StatedChange], drop: Collection[Role]) -> Subject:
    """The things of `changes`, which share a change word. `drop` is as for `name_of`."""
    roles, cue = roles_of(reading), changes[0].cue
    heads = {change.phrase: change.mention for change in reversed(changes) if change.mention}
    named = [(phrase, name_of(reading, phrase, heads[phrase], drop)) for phrase in reading.phrases if phrase in heads]
    if not named:
        raise Unsure("no_finding_named")
    (phrase, first), last = named[0], named[-1][1]
    frame = _frame(roles, cue.position, first, last)
    text = first.text if first is last else str(first)
    for later, name in named[1:]:
        if later.link not in (*LIST_LINKS, "with") or _stands_alone(roles, name, first, frame, drop):
            raise Unsure("subject_unclear")
        text += _LINKS.get(later.link, " and ") + (name.text if name is last else str(name))
    is_plural = first.is_plural or any(later.link in ("and", "with") for later, _ in named[1:])
    home = next(one for one in reading.phrases if cue.position in one.positions)
    if frame == "predicate" and _has_other_subject(reading, phrase, first, home):
        raise Unsure("subject_unclear")
    if (
        home.link == "which"
        and len(named) > 1
        and is_plural
        and reading.tokens[home.positions[0]].words in ("is", "has")
    ):
        # "Effusion and atelectasis, which has increased" leaves open which of them has.
        raise Unsure("subject_unclear")
    side, mention = changes[0].side, heads[phrase]
    if side and mention.side and side != mention.side:
        # The name has another side than this change: "the left effusion has resolved and the right is larger".
        if len(changes) > 1:
            raise Unsure("side_unclear")
        noun = CUE_IN_A_NOUN.sub("", reading.words_of(phrase, mention))
        return Subject(f"{side} {_SINGULAR.get(noun, noun)}", "", is_plural and noun not in _SINGULAR, frame)
    place = (
        last.place if NAMES_A_SIDE.search(f"{text} {last.place}") else _place_apart(reading, home, side) or last.place
    )
    return Subject(text, place, is_plural, frame)


def _place_apart(reading: Reading, home: Phrase, side: str | None) -> str:
    """The place of a name that gives no side: "at the left base, there is new opacity"."""
    apart = [phrase for phrase in reading.phrases if not phrase.mentions and side_of(phrase.terms)]
    if not side:
        if any(not phrase.has(*CHANGE_KINDS) and phrase.link != "meaning" for phrase in apart):
            raise Unsure("side_unclear")  # The side may be this finding's: "new opacity with volume loss, bilaterally".
        return ""
    for phrase in (home, *apart):
        place = place_in(reading, phrase.positions[0], phrase.positions[-1] + 1)
        if side_of(phrase.terms) == side and NAMES_A_SIDE.search(place):
            return place
    return on_side(side)


def _has_other_subject(reading: Reading, phrase: Phrase, name: Name, home: Phrase) -> bool:
    """As "the clot around the catheter is gone" has, and "effusion with atelectasis, decreased" may have."""
    if shape("[unlisted participle] in article? $").search(roles_of(reading)[phrase.positions[0] : name.start]):
        return True
    earlier = reading.phrases[: reading.phrases.index(phrase)][-1:]
    rivals = [one for last in earlier for one in last.mentions if not one.cues and one.term.value != DEVICES]
    if phrase is not home and home.link == "with" and not phrase.has("finding", "density"):
        return True  # "Poor inspiration, with radiological progression"
    return phrase.link == "with" and bool(rivals)


def _frame(roles: str, cue: int, first: Name, last: Name) -> str:
    if first.start <= cue < first.end:
        return "noun" if roles.startswith(Role.OF, cue + 1) else "adjective"
    if cue < first.start and (link := _NOUN_LINK.match(roles, cue + 1)) and link.end() >= first.start:
        return "noun"
    if cue >= last.end and _BEFORE_PREDICATE.search(_A_PLACE.sub("", roles[last.end : cue])):
        return "predicate"
    raise Unsure("no_rule")


def _stands_alone(roles: str, name: Name, first: Name, frame: str, drop: Collection[Role]) -> bool:
    """Whether a later item of a list may not share the change: "worsening edema and small effusions"."""
    if frame == "predicate":  # "A left effusion, and a nodule is new."
        return shape("and and article $").search(roles, 0, name.start) is not None
    own = roles[name.start : name.end]
    has_own_predicate = shape("verb+ filler* [unlisted participle]").match(roles, name.end) is not None
    has_own_size = Role.SIZE in own and Role.SIZE not in roles[first.start : first.end]
    is_chronic = LASTING.search(name.text) is not None and not LASTING.search(first.text)
    is_own_change = bool(shape("participle | modifier of").match(own)) or (
        frame == "noun" and name.text.startswith(_GROWTH_OF)
    )
    return has_own_predicate or is_own_change or (Role.SIZE in drop and (has_own_size or is_chronic))
