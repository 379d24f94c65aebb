"""Whether each mention is denied, doubted or, for an organ, enlarged."""

from collections.abc import Iterator
from itertools import takewhile

from mrid.text.labels import NEGATIVE, POSITIVE
from mrid.text.reading.phrases import (
    ARTICLE,
    AT,
    CHANGE_KINDS,
    DEGREE,
    LIST_LINKS,
    NOT,
    OF,
    QUALITY,
    SEEN,
    Cue,
    Mention,
    Phrase,
)
from mrid.text.reading.scope import reach
from mrid.text.reading.terms import PLAIN, THING_KINDS, UNKNOWN, Term

_ANSWER = Term("negation", "answer")
_PRIOR = Term("time", "prior")
_NEW = Term("change", "new")
_NO_DIRECTION = Term("change", "none")
_UNIMPROVED = Term("change", "unimproved")


def fold_negations(phrases: list[Phrase]) -> None:
    """Replace a negation that is about the next cue, not about a finding, by what the two mean together."""
    for index, phrase in enumerate(phrases):
        terms = phrase.terms
        _fold_into_predicate(phrases, index)
        for at in [at for at, term in enumerate(terms) if term == NOT]:
            cue = next((later for later in range(at + 1, len(terms)) if not _is_padding(terms, later)), None)
            if cue is not None and (meaning := _negated(phrase, cue)):
                terms[at], terms[cue] = PLAIN, meaning
                if meaning.kind == "change" and any(mention.at > cue for mention in phrase.mentions):
                    for other in takewhile(_is_known_alternative, phrases[index + 1 :]):
                        other.link = "and"  # "No change in the edema or the effusion" doubts neither.
                for later in range(cue + 1, len(terms)):  # "neither better nor worse"
                    if terms[later].kind in CHANGE_KINDS and meaning in (_NO_DIRECTION, _UNIMPROVED):
                        terms[later] = meaning


def mark_presence(phrases: list[Phrase]) -> None:
    for index, phrase in enumerate(phrases):
        for at, term in enumerate(phrase.terms):
            if term == _ANSWER and not _is_answer(phrases, index, at):
                continue
            if term == NOT and not _is_answer(phrases, index, at):
                for mention in _governed(phrases, index, at):
                    mention.denied = True
            elif term.kind == "negation":
                _mark_absent(phrases, index, at)
            elif term.kind == "hedge":
                for mention in _doubted(phrases, index, at):
                    mention.hedged = True
            elif term.kind == "size":
                _mark_size(phrases, index, at)
        if phrase.link == "or" and index and phrase.mentions:  # "atelectasis or pneumonia"
            for mention in phrases[index - 1].mentions[-1:] + phrase.mentions[:1]:
                mention.hedged = True


def _fold_into_predicate(phrases: list[Phrase], index: int) -> None:
    """In "neither the edema nor the effusion has changed", it is the change that is denied."""
    first = phrases[index]
    if first.terms[0] != NOT or first.is_clause() or first.has(*CHANGE_KINDS) or not first.mentions:
        return
    for last in phrases[index + 1 : index + 2]:
        cue = next((at for at, term in enumerate(last.terms) if term.kind in CHANGE_KINDS), 0)
        is_predicate = last.mentions and last.has_finite_verb(last.mentions[-1].at, cue)
        # What has not "developed", and does not "persist", is absent.
        is_of_degree = last.terms[cue].value in ("any", "improving", "worsening", "gone")
        if last.link == "or" and last.terms[0] == NOT and is_predicate and is_of_degree:
            last.link, last.terms[cue] = "and", _negated(last, cue) or _NO_DIRECTION
            first.terms[0] = last.terms[0] = PLAIN


def _is_known_alternative(phrase: Phrase) -> bool:
    return phrase.link == "or" and phrase.terms[0] == ARTICLE and not phrase.has(*CHANGE_KINDS)


def _is_answer(phrases: list[Phrase], index: int, at: int) -> bool:
    """Whether a negation answers the finding before it: "effusion: no", "edema (negative)", "mass: nil seen"."""
    phrase = phrases[index]
    if not all(term in (PLAIN, SEEN, QUALITY) for term in phrase.terms[at + 1 :]):
        return False
    if at < len(phrase.terms) - 1 and index + 1 < len(phrases):
        return False  # "effusion: no definite | or large pneumothorax"
    if phrase.mentions:
        return phrase.terms[at] == NOT or UNKNOWN not in phrase.terms[phrase.mentions[-1].at : at]
    return len(phrase.terms) == 1 and phrase.link in ("comma", "with") and phrase.terms[at] == _ANSWER


def _is_padding(terms: list[Term], at: int) -> bool:
    """Whether a negation reads across this word, as in "no significant interval change"."""
    term = terms[at]
    if term == SEEN:
        return at + 1 < len(terms) and terms[at + 1].kind in ("change", "time") and terms[-1].kind != "time"
    return term in (PLAIN, OF, DEGREE, ARTICLE) or term.kind in ("time", "verb")


def _negated(phrase: Phrase, at: int) -> Term | None:
    cue = phrase.terms[at]
    has_noun = any(mention.at > at for mention in phrase.mentions)
    if cue == Term("change", "any"):
        return Term("change", "stable")
    if cue == Term("change", "improving"):  # what has not improved is still there
        return _UNIMPROVED
    if cue.kind in CHANGE_KINDS:
        # "No increase in the effusion" leaves an effusion; "no new effusion" does not.
        is_noun = cue != _NEW and phrase.terms[at + 1 : at + 2] in ([OF], [AT], [PLAIN])
        return _NO_DIRECTION if is_noun or not has_noun else None
    if has_noun:
        return None
    if cue.kind == "size" and phrase.mentions:
        return Term("size", POSITIVE if cue.value == NEGATIVE else NEGATIVE)
    return Term("negation", "after") if cue == SEEN else None


def _governed(phrases: list[Phrase], index: int, at: int) -> Iterator[Mention]:
    """What follows a "no" or a "possible", to the end of its list."""
    source = phrases[index]
    yield from (mention for mention in source.mentions if mention.at > at)
    denies = source.terms[at] == NOT
    for later in range(index + 1, len(phrases)):
        phrase = phrases[later]
        if phrase.link in ("comma", "and"):
            if phrase.is_clause() and (source.has("verb") or not _is_bare(phrase)):
                return
            in_list = phrase.link == "comma" and _is_denied_item(phrases, later)
            # An article opens a new remark, unless it is in a list of three or the first item has one too.
            last = phrases[later - 1]
            is_parallel = (
                last is not source and last.link == "comma" and NOT not in last.terms
            ) or ARTICLE in source.terms[at:]
            is_item = _is_bare(phrase) or (is_parallel and _is_general(phrase) and phrase.link == "and")
            if denies and not (in_list or (is_item and bool(last.mentions))):
                return
        elif phrase.link not in ("or", "slash", "meaning") or (denies and _is_aside_to(source, phrase)):
            return
        yield from phrase.mentions


def _is_denied_item(phrases: list[Phrase], index: int) -> bool:
    """What is denied is listed in general terms, which "no edema, a small left effusion, and mild collapse" is not."""
    phrase, last = phrases[index], next((one for one in phrases[index:] if one.link != "comma"), None)
    if last is None or last.link not in LIST_LINKS or phrase.has("change", "hedge"):
        return False
    details = sum([phrase.has("side"), DEGREE in phrase.terms, phrase.terms[0] == ARTICLE])
    if last.link != "and":
        return details < 2
    return (not details and _is_bare(last)) or (_is_general(phrase) and _is_general(last))


def _is_general(phrase: Phrase) -> bool:
    """Whether it is a thing's name with at most an article, as "a pneumothorax" is and "a small effusion" is not."""
    return all(term in (ARTICLE, QUALITY) or term.kind in THING_KINDS for term in phrase.terms)


def _is_aside_to(source: Phrase, phrase: Phrase) -> bool:
    """In "opacity without volume loss suggests pneumonia", it is the opacity that suggests it."""
    return source.link == "with" and phrase.link == "meaning" and not source.has("finding")


def _is_bare(phrase: Phrase) -> bool:
    """Whether it only names a thing. A detail, as in "no pneumothorax, small left effusion", means that it is there."""
    return not (phrase.has("side", "size", "hedge", *CHANGE_KINDS) or DEGREE in phrase.terms or ARTICLE in phrase.terms)


def _mark_absent(phrases: list[Phrase], index: int, at: int) -> None:
    """A finding that is "not seen" is denied, unless it was not seen on the prior study, which makes it new."""
    phrase = phrases[index]
    found = reach(phrases, index, at)
    for mention in found.direct + found.shared:
        if _PRIOR in phrase.terms[at:]:
            mention.cues.append(Cue("new", 1, None, phrase.positions[at]))
        elif found.form != "apart" or not phrase.has("side"):
            mention.denied = True
            if _was_known(phrases, mention):
                mention.cues.append(Cue("gone", 1, None, phrase.positions[at]))


def _was_known(phrases: list[Phrase], mention: Mention) -> bool:
    """As in "previously noted effusion is not seen" and "the effusion is not seen today"."""
    home = next(phrase for phrase in phrases if mention in phrase.mentions)
    return _PRIOR in home.terms or (home.terms[0] == ARTICLE and home.has("time"))


def _doubted(phrases: list[Phrase], index: int, at: int) -> Iterator[Mention]:
    phrase = phrases[index]
    follows = any(mention.at > at for mention in phrase.mentions)
    explains = index + 1 < len(phrases) and phrases[index + 1].link == "meaning"
    if follows or explains or not (phrase.mentions or phrase.has("verb", *CHANGE_KINDS)):
        yield from _governed(phrases, index, at)
    elif not phrase.has(*CHANGE_KINDS, start=at):  # "may have increased" doubts the change, not the finding
        found = reach(phrases, index, at)
        yield from found.direct + found.shared


def _mark_size(phrases: list[Phrase], index: int, at: int) -> None:
    size = phrases[index].terms[at].value
    found = reach(phrases, index, at)
    for mention in found.direct:
        if mention.size is None or size == NEGATIVE:  # "borderline enlarged" stays uncertain
            mention.size = size
    # "Large effusion and heart" says nothing of the heart; "normal lungs and heart" does.
    if size == NEGATIVE or all(mention.term.kind == "organ" for mention in found.direct[:1]):
        for mention in found.shared:
            mention.size = mention.size or size
