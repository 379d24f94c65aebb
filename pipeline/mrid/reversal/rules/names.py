"""Quoting a finding's name from its sentence: "the small left apical pneumothorax", with nothing that is of one date.

A name grows outwards from its head, the word that the lexicon knows, for as long as the words' roles fit a name.
"""

import re
from collections.abc import Collection
from itertools import takewhile
from typing import NamedTuple

from mrid.reversal.changes import DEVICES
from mrid.reversal.decompose import is_plural
from mrid.reversal.rules.roles import Role, roles_of, shape
from mrid.text.labels import BILATERAL
from mrid.text.reading.phrases import Mention, Phrase
from mrid.text.reading.statements import Reading
from mrid.text.reading.terms import Token

_DESCRIBES = "side place size modifier unlisted"
_MODIFIERS = (
    f"(?: [{_DESCRIBES} hidden change filler thing]"
    "| (?<! [time hidden]) participle"  # "loculated", but no verb as in "today confirmed"
    f"| (?<= [{_DESCRIBES} change]) and+ (?= filler? [{_DESCRIBES} change])"  # "left and right"
    f"| (?<= [{_DESCRIBES}]) to (?= [{_DESCRIBES}])"  # "small to moderate"
    "| (?<= change) to (?= filler? change) )*"  # "stable to slightly increased"
)
# "Small left | effusion", and "patchy areas of basal | atelectasis"
_BEFORE_HEAD = shape(f"(?: {_MODIFIERS} [thing unlisted modifier participle] of article? )? {_MODIFIERS} $")

_SITE = (
    f"article? (?: [{_DESCRIBES} hidden thing]"
    "| participle (?= [side place modifier unlisted thing])"  # "the collapsed left lobe"
    "| (?<= [side place unlisted]) [and to] in? article? (?= [side place])"  # "the mid and lower zones"
    "| (?<= [side place unlisted]) of article? (?= [side place]) )*"  # "the base of the left lung"
    "(?: unlisted size | [side place unlisted thing hidden] )"  # It ends on a noun, or on its number: "rib 5".
)
_AFTER_HEAD = shape(
    "(?: [side place modifier]* thing )*"  # the rest of a compound: "pneumonic | consolidation"
    "(?: unlisted (?! [article in unlisted of]) )?"  # a noun that the lexicon lacks: "pacemaker | pocket"
    f"(?: of {_SITE} )?"  # "collapse | of the left lung"
)
_RUNS_ON = shape(f"[{_DESCRIBES}]* thing")
_PLACE = shape(
    f"in {_SITE} (?! time)"  # "in the left base", but not "in the upright view"
    "| (?<! [side place modifier unlisted in article]) side [side place unlisted]*"  # "bilaterally"
    f"(?! [{_DESCRIBES} thing])"
)
# These lead up to a name and are no part of it: "radiograph confirms | new edema", "placement of a | catheter".
_LEAD = shape("[unlisted participle hidden filler]+ (?= change)")
_LEAD_OF_A_DEVICE = shape(".* of article?")
_NEVER_QUOTED = (Role.CHANGE, Role.FILLER, Role.HIDDEN)

# The lexicon has a few phrases that are a change word and a thing at once: "increased opacity".
CUE_IN_A_NOUN = re.compile(r"^(?:increased|lower|higher) | (?:are|appear) .*", re.IGNORECASE)
NAMES_A_SIDE = re.compile(
    r"\b(?:left|right|bi(?:lateral|bas|apical)|both|bases|apices|lingul|retrocardiac|middle lobe|[LR][UML]L)"
)
_ADJECTIVE = re.compile(r"(?:mediastinal|cardiac|ic|ed)$")
_COLON_OR_DASH = re.compile(r":|\s-|--|[\u2013\u2014]\s")


class Unsure(Exception):
    """The rules cannot tell what the sentence would say with its films swapped. The argument is the `reason`."""


class Name(NamedTuple):
    start: int
    end: int
    """The tokens that `text` was cut from, with any change word among them."""
    text: str
    place: str
    """Where it lies, if that is said after it: "in the left lower lobe"."""
    is_plural: bool

    def __str__(self) -> str:
        return f"{self.text} {self.place}".strip()


def name_of(reading: Reading, phrase: Phrase, mention: Mention, drop: Collection[Role]) -> Name:
    """The name of `mention`, without the modifiers whose roles are in `drop`."""
    roles, head, phrase_end = roles_of(reading), phrase.positions[mention.at], phrase.positions[-1] + 1
    start, end = _extent(reading, phrase, mention)
    kept = [
        at
        for at in range(start, end)
        if roles[at] not in (*drop, *_NEVER_QUOTED) or (at > head and roles[at - 1] == Role.UNLISTED)
    ]
    if not kept or _ADJECTIVE.search(reading.tokens[kept[-1]].words):
        raise Unsure("name_unclear")  # The noun lies elsewhere: "mediastinal and hilar nodes", "the lobe is collapsed".
    if _RUNS_ON.match(roles, end, phrase_end) or _has_two_findings(reading.tokens[head:end]):
        raise Unsure("name_unclear")  # A comma is missing: "vascular congestion interstitial edema".
    # A verb agrees with the word before the first "of", or else with the last: "areas of collapse have".
    first_of = roles.find(Role.OF, start, end)
    noun = reading.tokens[(first_of if first_of >= 0 else end) - 1].words
    place = place_in(reading, end, phrase_end)
    return Name(start, end, _quote(reading, kept), place, is_plural(CUE_IN_A_NOUN.sub("", noun)))


def place_in(reading: Reading, start: int, end: int) -> str:
    """The places among these tokens, up to anything that they are compared with."""
    roles = roles_of(reading)
    end = next((at for at in range(start, end) if reading.tokens[at].term.value == "than"), end)
    places = []
    for place in _PLACE.finditer(roles, start, end):
        if Role.SIDE in place[0] or place[0].endswith(Role.PLACE):
            kept = [at for at in range(*place.span()) if roles[at] != Role.HIDDEN or roles[at - 1] == Role.UNLISTED]
            text = _quote(reading, kept)
            if not (place[0].startswith(Role.IN) or text.endswith("ly")):
                text = f"in {text}" if text.startswith("both") else f"in the {text}"
            places.append(text)
    return " ".join(places)


def on_side(side: str) -> str:
    return "bilaterally" if side == BILATERAL else f"on the {side}"


def as_sentence(text: str) -> str:
    text = " ".join(text.split())
    return f"{text[0].upper()}{text[1:]}."


def _extent(reading: Reading, phrase: Phrase, mention: Mention) -> tuple[int, int]:
    """The first token of the name, and the one after its last."""
    roles, head = roles_of(reading), phrase.positions[mention.at]
    before = _BEFORE_HEAD.search(roles, phrase.positions[0], head)
    after = _AFTER_HEAD.match(roles, head + 1, phrase.positions[-1] + 1)
    assert before and after  # Both patterns also match no token at all.
    lead = (_LEAD_OF_A_DEVICE if mention.term.value == DEVICES else _LEAD).match(roles, before.start(), head)
    return _past_heading(reading, lead.end() if lead else before.start(), head, after.end()), after.end()


def _past_heading(reading: Reading, start: int, head: int, end: int) -> int:
    """Where a name starts that was read across a colon or a dash, as in "Lungs: new edema"."""
    tokens, roles = reading.tokens, roles_of(reading)
    for at in range(start + 1, end):
        if _COLON_OR_DASH.search(reading.text, tokens[at - 1].end, tokens[at].start):
            heading = roles[:at]
            if at <= head and shape("place* side [side place]*").fullmatch(heading):
                continue  # "Left lung: ..." is part of the name.
            if at > head or start or shape("[thing side change]").search(heading):
                raise Unsure("name_unclear")
            start = at
    return start


def _has_two_findings(tokens: list[Token]) -> bool:
    """As "edema basal atelectasis" has, and neither "pneumonic consolidation" nor "opacity of pneumonia"."""
    nouns = takewhile(lambda token: token.words != "of", tokens)
    findings = (token for token in nouns if token.term.kind in ("finding", "sign"))
    return len({token.start for token in findings if not token.words.endswith(("ic", "ive", "ed", "glass"))}) > 1


def _quote(reading: Reading, kept: list[int]) -> str:
    """The words of the `kept` tokens, less any link that has lost what it linked."""
    roles, text, end = roles_of(reading), "", 0
    for index, at in enumerate(kept):
        token = reading.tokens[at]
        is_loose_link = roles[at] in (Role.AND, Role.TO) and not _still_links(roles, kept, index)
        is_lead = roles[at] in (Role.OF, Role.ARTICLE) and not text
        is_quoted = token.start < end  # One phrase may play several parts.
        if is_loose_link or is_lead or is_quoted:
            continue
        words = reading.text[token.start : token.end]
        if at and roles[at - 1] == Role.CHANGE and reading.tokens[at - 1].start == token.start:
            words = CUE_IN_A_NOUN.sub("", words)
        if reading.text.isupper() or words[1:].islower() or words == "A":  # An abbreviation keeps its capitals.
            words = words.lower()
        gap = reading.text[end : token.start] if text and kept[index - 1] == at - 1 else " "
        text += (" " if _COLON_OR_DASH.search(gap) else gap) + words
        end = token.end
    return text.strip()


def _still_links(roles: str, kept: list[int], index: int) -> bool:
    """Whether a link joins what it did, or words of one role, as in "(large) right and (small) left effusions"."""
    if not 0 < index < len(kept) - 1:
        return False
    before, at, after = kept[index - 1 : index + 2]
    return before == at - 1 and (after == at + 1 or roles[after] in (roles[before], Role.SIDE))
