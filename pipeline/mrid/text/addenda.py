"""An addendum wins over what was written before it.

What it overrules is taken out of the text. A model, a labeler or a reversal that met both statements would take the
finding for present, since a report's sentences count in any order.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from mrid.text.labels import BILATERAL, LEFT, NEGATIVE, POSITIVE, RIGHT, UNCERTAIN, plain_name, plain_sentence
from mrid.text.reading.phrases import CHANGE_KINDS, DEGREE, PRONOUN, Mention, Phrase, side_of
from mrid.text.reading.statements import POINTERS, Reading, read, statements_of
from mrid.text.reading.terms import FILM, OTHER, PLAIN, UNKNOWN, Lexicon
from mrid.text.sentences import split_sentences

_SAID = r"(?:report|describ|stat|mention|dictat|includ|enter|call|not|read|interpret|label|list)(?:ed|e?s)?"
_WRONGLY = r"(?:incorrectly|erroneously|mistakenly|wrongly)"
_IS = r"(?:is|are|was|were|represents?|reflects?|(?:appears?|proved|found|shown) to be) (?:\w+ly |in fact |due to )*"
_MISTAKE = re.compile(
    rf"\b(?:(?:(?:was|were|is|are) )?(?:{_SAID} (?:in error|by mistake|{_WRONGLY})|{_WRONGLY} {_SAID})(?P<as> as)?"
    rf"|(?:please )?(?:disregard|ignore)|{_IS}(?:an? (?:\w+ )?(?:error|mistake)|incorrect)"
    rf"|(?P<mimic>{_IS}(?:an? )?(?:overlying )?(?:skin ?folds?|art[ie]fact\w*|nipple shadows?)))\b",
    re.IGNORECASE,
)
_SHOULD_READ = re.compile(r"\bshould (?:instead |have )?(?:read|say|said|stated?)\b[:, ]*", re.IGNORECASE)
_NEXT_CLAUSE = re.compile(r"(?:[;:,](?: and| but)?| but| and(?= (?:the|there|it|this|no|is|are)\b)) ", re.IGNORECASE)
_OF_THE_REPORT = re.compile(r"\b(?:report\w*|describe[ds]|mention\w+|state[ds]|above|original)\b", re.IGNORECASE)
# A finding on the other side is a second one if it is brought in as news, and nothing says that the first was wrong.
_IS_NEWS = re.compile(r"\b(?:also|too|addition\w*|another|second|there|an?|new|seen|noted|missed|\d+)\b", re.IGNORECASE)
_CORRECTS = re.compile(r"\b(?:(?:not|rather than|instead of) (?:\w+ ){0,2}(?:left|right)|correct\w*)\b", re.IGNORECASE)
_NARROWING = ("other", "additional", "further", "elsewhere", "tension", "displaced", "acute")
# One film can have several of these, which only their own words tell apart: "chest tube", "rib fracture".
_OF_MANY_KINDS = (OTHER, "support_devices", "fracture")


class _Claim(NamedTuple):
    name: str
    side: str | None
    status: str
    direction: str | None = None
    kind: frozenset[str] = frozenset()
    """The words that say which device or fracture it is."""
    limits: frozenset[str] = frozenset()
    """The words that keep a denial from covering every such finding: "no large effusion"."""

    def is_of(self, other: "_Claim") -> bool:
        return self.name == other.name and (self.kind <= other.kind or other.kind <= self.kind)

    def as_sentence(self) -> str:
        name = " ".join([*sorted(self.kind), self.name])
        if self.status == POSITIVE or (self.status == NEGATIVE and self.direction):
            return plain_sentence(name, self.status == POSITIVE, self.side, self.direction, in_prior=True)
        return " ".join(filter(None, ["Possible" if self.status == UNCERTAIN else "No", self.side, f"{name}."]))


def amended(body: Sequence[str], addenda: Sequence[str], lexicon: Lexicon) -> list[str]:
    """Each text of `body` and then of `addenda`, less what a later addendum overrules. Any other stays as typed."""
    texts = [*body, *addenda]
    parts = [split_sentences(text) for text in body]
    for addendum in addenda:
        earlier = [claim for part in parts for sentence in part for claim in _claims_in(sentence, lexicon)]
        parts.append([])
        for sentence in _plainly(split_sentences(addendum), earlier, lexicon):
            claims = _claims_in(sentence, lexicon)
            if _CORRECTS.search(sentence) or not _IS_NEWS.search(sentence):
                claims += _moved(claims, earlier)
            parts = [list(_without(claims, part, lexicon)) for part in parts]
            parts[-1].append(sentence)
    return [text if part == split_sentences(text) else " ".join(part) for text, part in zip(texts, parts, strict=True)]


def _plainly(sentences: Iterable[str], earlier: list[_Claim], lexicon: Lexicon) -> Iterator[str]:
    """An addendum's sentences, with a statement about the film for each one that is about the report's wording."""
    last = ""
    for clause in (clause for sentence in sentences for clause in _clauses(sentence)):
        claims, mentions = _claims_in(clause, lexicon), [mention for _, mention in read(clause, lexicon).mentions()]
        if len(halves := _SHOULD_READ.split(clause, maxsplit=1)) > 1:
            yield from _replaced(halves[0], halves[1], earlier, lexicon) or [clause]
        elif mistake := _MISTAKE.search(clause):
            yield from _withdrawn(mistake, last, lexicon) or [clause]
        elif _OF_THE_REPORT.search(clause) and any(mention.denied and mention.cues for mention in mentions):
            # "The previously described effusion is not present" is no improvement.
            for claim in claims:
                yield (claim._replace(direction=None) if claim.status == NEGATIVE else claim).as_sentence()
        elif not claims and any(mention.term == PRONOUN and mention.denied for mention in mentions):
            yield from _opposites(_topic(last, lexicon))
        else:
            yield clause
        last = clause if claims else last


def _clauses(sentence: str) -> list[str]:
    """The sentence whole, or cut so that a clause which owns to a mistake stands alone."""
    if not (mistake := _MISTAKE.search(sentence)) or _SHOULD_READ.search(sentence):
        return [sentence]
    *_, before = None, *_NEXT_CLAUSE.finditer(sentence, 0, mistake.start())
    after = _NEXT_CLAUSE.search(sentence, mistake.end() + 1)
    own = sentence[before.end() if before else 0 : after.start() if after else None]
    clauses = [sentence[: before.start()] if before else "", own, *(_clauses(sentence[after.end() :]) if after else [])]
    return list(filter(None, map(_as_sentence, clauses)))


def _replaced(wrong: str, right: str, earlier: list[_Claim], lexicon: Lexicon) -> list[str]:
    """For "left effusion should read right effusion", and for "left should read right" if one finding is left."""
    claims, side = _claims_in(wrong, lexicon), side_of(lexicon.terms(right))
    if side and not _claims_in(right, lexicon):
        if not claims and (was := side_of(lexicon.terms(wrong))):
            sided = [claim for claim in earlier if claim.side == was and claim.status != NEGATIVE]
            claims = sided[:1] if all(claim.is_of(sided[0]) for claim in sided) else []
        return [*_opposites(claims), *(claim._replace(side=side).as_sentence() for claim in claims)]
    return [*_opposites(claims), _as_sentence(right)]


def _withdrawn(mistake: re.Match[str], last: str, lexicon: Lexicon) -> list[str]:
    """What follows from a clause that owns to a mistake. `last` is the latest clause that named a finding."""
    subject, rest = mistake.string[: mistake.start()], mistake.string[mistake.end() :]
    points_back = all(term.kind == "link" or term in (PRONOUN, PLAIN) for term in lexicon.terms(subject))
    if not mistake["as"]:
        # After a plain statement, "this was an error" is of the report, and not of that statement.
        is_of_last = points_back and (mistake["mimic"] or _OF_THE_REPORT.search(last))
        return list(_opposites(_claims_in(f"{subject} {rest}", lexicon) or _topic(last if is_of_last else "", lexicon)))
    # "Atelectasis was wrongly described as pneumonia", or "as left-sided", or "as small": the subject is there.
    true = _topic(last, lexicon) if points_back else _claims_in(subject, lexicon)
    wrong, side = _claims_in(rest, lexicon), side_of(lexicon.terms(rest))
    if not wrong and side in (LEFT, RIGHT):
        wrong = [claim._replace(side=side) for claim in true]
        true = [claim._replace(side=RIGHT if side == LEFT else LEFT) for claim in true]
    return [*_opposites(wrong), *map(_Claim.as_sentence, true)]


def _topic(clause: str, lexicon: Lexicon) -> list[_Claim]:
    """What a pronoun after `clause` stands for."""
    claims = _claims_in(clause, lexicon)
    return [claim for claim in claims if claim.is_of(claims[-1])]


def _opposites(wrong: list[_Claim]) -> Iterator[str]:
    """If "no edema or effusion" was a mistake, it is not known which of them is there."""
    for claim in wrong:
        if claim.status != NEGATIVE or len(wrong) == 1:
            yield claim._replace(
                status=POSITIVE if claim.status == NEGATIVE else NEGATIVE, direction=None
            ).as_sentence()


def _moved(claims: list[_Claim], earlier: list[_Claim]) -> list[_Claim]:
    """A denial of the other side, for each finding that `claims` put where the report never had it."""
    moved = []
    for claim in (claim for claim in claims if claim.side and claim.status != NEGATIVE):
        sides = {other.side for other in earlier if claim.is_of(other) and other.side and other.status != NEGATIVE}
        if claim.side not in sides:
            moved += [_Claim(claim.name, side, NEGATIVE, kind=claim.kind) for side in sides]
    return [denial for denial in moved if not any(denial.is_of(one) and one.side == denial.side for one in claims)]


def _without(later: list[_Claim], sentences: list[str], lexicon: Lexicon) -> Iterator[str]:
    """Each sentence that `later` leaves standing, and a sentence for each finding that it spares in the others."""
    is_cut = False
    for sentence in sentences:
        reading, claims = read(sentence, lexicon), _claims_in(sentence, lexicon)
        overruled = {claim for claim in claims if any(_overrules(other, claim) for other in later)}
        # "It has increased." goes with the sentence before.
        is_cut = bool(overruled) or (is_cut and any(mention.term == PRONOUN for _, mention in reading.mentions()))
        if not is_cut:
            yield sentence
            continue
        for phrase in reading.phrases:
            if spared := [claim for claim in _claims_of(reading, phrase) if claim not in overruled]:
                first, last = (reading.tokens[phrase.positions[at]] for at in (0, -1))
                quoted = _as_sentence(reading.text[first.start : last.end])
                yield from [quoted] if _claims_in(quoted, lexicon) == spared else map(_Claim.as_sentence, spared)


def _overrules(later: _Claim, earlier: _Claim) -> bool:
    if not later.is_of(earlier) or {later.side, earlier.side} == {LEFT, RIGHT}:
        return False
    if later.status == NEGATIVE:
        return earlier.status != NEGATIVE and later.limits <= earlier.limits
    if earlier.status == NEGATIVE:
        return earlier.limits <= later.limits
    turns = bool(later.direction and earlier.direction) and later.direction != earlier.direction
    return turns or (later.status, earlier.status) == (UNCERTAIN, POSITIVE)


def _claims_in(sentence: str, lexicon: Lexicon) -> list[_Claim]:
    reading = read(sentence, lexicon)
    return [claim for phrase in reading.phrases for claim in _claims_of(reading, phrase)]


def _claims_of(reading: Reading, phrase: Phrase) -> list[_Claim]:
    tokens = [reading.tokens[position] for position in phrase.positions]
    limits = frozenset(
        token.words
        for token, term in zip(tokens, phrase.terms, strict=True)
        if term == DEGREE or term.kind in CHANGE_KINDS or token.words in (*_NARROWING, "large")
    )
    claims = []
    for mention in phrase.mentions:
        for finding, status, side, direction, _, found_on in statements_of(phrase, mention):
            if status and finding not in POINTERS:
                name, kind = _name(reading, phrase, mention, finding)
                for one in (LEFT, RIGHT) if (found_on or side) == BILATERAL else (found_on or side,):
                    way = direction if side in (one, None, BILATERAL) else None
                    claims.append(
                        _Claim(name, one, status, way, kind, frozenset() if status == NEGATIVE and way else limits)
                    )
    return claims


def _name(reading: Reading, phrase: Phrase, mention: Mention, finding: str) -> tuple[str, frozenset[str]]:
    if finding not in _OF_MANY_KINDS:
        return plain_name(finding), frozenset()
    before = (reading.tokens[position] for position in reversed(phrase.positions[: mention.at]))
    kind = frozenset(token.words for token in takewhile(lambda token: token.term in (UNKNOWN, FILM), before))
    words = reading.words_of(phrase, mention)
    return finding if finding == "fracture" else re.sub("(?<![isu])s$", "", words), kind


def _as_sentence(clause: str) -> str:
    clause = clause.strip(" .,;:\"'\u201c\u201d")
    return f"{clause[:1].upper()}{clause[1:]}." if clause else ""
