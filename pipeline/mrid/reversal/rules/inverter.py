"""Step 2 of section 5.3 without a language model. Each change becomes a sentence of its own, or all are refused.

Dates, explanations and advice are dropped. So is the size of a finding that is on both films, since it was measured on
the one that is now the prior. A device that is "new" is inverted, and one that was placed or moved is left out.
"""

import re
from collections.abc import Iterator

from mrid.reversal.changes import CAME, DEVICES, WENT, StatedChange, find_changes, is_aside, is_doubted
from mrid.reversal.rules.names import Unsure, as_sentence, on_side
from mrid.reversal.rules.roles import Role, roles_of, shape
from mrid.reversal.rules.subjects import LASTING, Subject, subject_of_changes
from mrid.reversal.verify import Inversion
from mrid.text.labels import POSITIVE
from mrid.text.reading.direction import AIR_KINDS
from mrid.text.reading.phrases import CHANGE_KINDS, PRONOUN, Mention
from mrid.text.reading.statements import APPEARANCES, WHOLE_FILM, Reading, read
from mrid.text.reading.terms import Lexicon, Token, packaged_lexicon

_UNSAFE = {
    "change_in_doubt": re.compile(
        r"\b(?:techni\w+|position(?:ing|al)|projectional|rotat\w+|art[ie]fact\w*|differences?|magnifi\w+|expirat\w+"
        r"|redistribution|exaggerated|accentuated|whether|unclear|(?:may|might|would) show|^rule out"
        r"|(?:(?:due|owing|related|secondary) to|because of|reflect\w*) (?:low|lower|poor|shallow))\b",
        re.IGNORECASE,
    ),
    "other_films": re.compile(
        r"\b(?:initially|at first|followed by|and then|day \d.{1,80}day \d+"
        r"|(?:new \w+|more \w+|larger|smaller) (?:on|at) (?:the )?(?:prior|previous|first|radiograph|CT))\b"
        r"|^(?:the |an? )?(?:prior|previous|earlier|initial|admission) (?:[\w-]+ ){1,2}(?:show|demonstrat|reveal)",
        re.IGNORECASE,
    ),
    "subject_unclear": re.compile(r"\b(?:too$|(?<!both )of which)\b", re.IGNORECASE),
    "side_unclear": re.compile(r"\b(?:ipsi|contra)lateral\b", re.IGNORECASE),
}
_ALLOWING = re.compile(r"\b(?:allowing|accounting) for (?:\w+ )?differences in [\w ]+", re.IGNORECASE)
_DEGREES = {"slight": "slightly", "marked": "markedly", "significant": "significantly", "minimal": "minimally"}
_RESPECT = re.compile(r"in (?:the |both )?(?:size|number|extent|density|severity)\b.*")
# There is a normal amount of these, or they are called "increased" on a single film.
_LEVELS = re.compile(r"opaci|infiltration|shadow|haze|emphysema")
_LEFT_OVER = ("residual", "remaining", "except", "apart from", "aside from", "other than")

# The opposite of each direction, as more or less of something, and as better or worse.
_AMOUNT = {
    "worsening": {"noun": "decrease", "ed": "decreased", "ing": "decreasing", "er": "smaller"},
    "improving": {"noun": "increase", "ed": "increased", "ing": "increasing", "er": "larger"},
}
_STATE = {
    "worsening": {"noun": "improvement", "ed": "improved", "ing": "improving", "er": "better"},
    "improving": {"noun": "worsening", "ed": "worsened", "ing": "worsening", "er": "worse"},
}
_GROWTH = re.compile(r"enlarg|grow|grew|shr[aiu]nk|widen|doubled")
_SIZES = ("larger", "bigger", "smaller", "greater", "wider", "narrower")


def invert(sentence: str, lexicon: Lexicon | None = None) -> Inversion:
    """`sentence` as it would read with the two films swapped."""
    try:
        for reason, words in _UNSAFE.items():
            if words.search(_ALLOWING.sub("", sentence.rstrip("."))):
                raise Unsure(reason)
        sentences = map(as_sentence, _invert(read(sentence, lexicon or packaged_lexicon())))
        return Inversion(" ".join(dict.fromkeys(sentences)))
    except Unsure as unsure:
        return Inversion(None, failure=str(unsure))


def by_change_word(changes: list[StatedChange]) -> list[list[StatedChange]]:
    """The changes that share a word, in the order of the sentence."""
    positions = sorted({change.cue.position for change in changes})
    return [[change for change in changes if change.cue.position == position] for position in positions]


def still_unchanged(reading: Reading, group: list[StatedChange]) -> str | None:
    """A sentence for things that are stable, or None if they cannot be named."""
    if any(change.mention and change.mention.term in (PRONOUN, APPEARANCES, WHOLE_FILM) for change in group):
        return None
    try:
        subject = subject_of_changes(reading, group, drop=[])
    except Unsure:
        return None
    name = f"possible {subject}" if is_doubted(reading, group[0]) else subject
    return f"stable {name}" if subject.frame == "adjective" else f"the {name} {subject.verb('is', 'are')} unchanged"


def _invert(reading: Reading) -> Iterator[str]:
    changes = [change for change in find_changes(reading) if change.cue.rank > 0 or change.direction != "stable"]
    moved = [change for change in changes if change.direction != "stable" and not change.is_removal]
    changes = [change for change in changes if not _is_lower_bound(reading, change)]
    if not moved:
        raise Unsure("no_rule")
    if any(_conflict(one, other) for one in moved for other in changes):
        raise Unsure("changes_conflict")
    sure = [change for change in moved if not is_aside(change)] or moved
    done: set[object] = set()
    for group in by_change_word(sure + [one for one in changes if one.cue.value == "stable" and not one.is_guess]):
        said = {(change.mention, change.side) for change in group}
        if said <= done:  # "The effusion has increased and is larger."
            continue
        done |= said
        if group[0].direction != "stable":
            others = [one for one in sure if one.mention is group[0].mention and one.side == group[0].side]
            yield _turn(reading, group, others)
        elif sentence := still_unchanged(reading, group):
            yield sentence


def _is_lower_bound(reading: Reading, change: StatedChange) -> bool:
    """As "stable" is in "stable or slightly better"."""
    return change.direction == "stable" and _is_followed_by("[and to] filler* change", reading, change)


def _is_followed_by(pattern: str, reading: Reading, change: StatedChange) -> bool:
    return shape(pattern).match(roles_of(reading), change.cue.position + 1) is not None


def _conflict(one: StatedChange, other: StatedChange) -> bool:
    """Whether one thing goes two ways, which takes three films, or only one of two changes may be so."""
    if one.mention is not other.mention:  # "Worsening edema versus improving pneumonia"
        is_own = one.phrase.link == "or" and one.cue.position in one.phrase.positions and not one.is_guess
        return is_own and other.cue.position < one.phrase.positions[0]
    same_place = one.side == other.side or None in (one.side, other.side)
    return same_place and one.direction != other.direction


def _turn(reading: Reading, group: list[StatedChange], alternatives: list[StatedChange]) -> str:
    """The opposite of one change word. `alternatives` are all the changes of its first thing."""
    change = group[0]
    if change.mention is None or change.mention.term == PRONOUN:
        raise Unsure("no_finding_named")
    if change.mention.term in (WHOLE_FILM, APPEARANCES):
        return _of_the_film(reading, change)
    wholes = {one.cue.value in CAME + WENT for one in alternatives}
    if wholes == {True}:
        return _came_or_went(reading, group)
    if _may_describe_one_film(reading, change, change.mention):
        raise Unsure("may_describe_one_film")
    subject = subject_of_changes(reading, group, drop=[Role.SIZE])
    if True in wholes:  # "New or worsening opacity"
        if " or " not in reading.text:
            raise Unsure("changes_conflict")
        if change.direction == "improving":
            return f"new or worsening {subject}"
        return f"{subject.definite} {subject.verb('has', 'have')} improved or resolved"
    return _by_degree(reading, group, subject)


def _of_the_film(reading: Reading, change: StatedChange) -> str:
    says_more = sum(token.term.kind in CHANGE_KINDS for token in reading.tokens) > 1
    if change.cue.value in WENT or says_more or is_doubted(reading, change):
        raise Unsure("no_finding_named")
    word = "improvement" if change.direction == "worsening" else "worsening"
    degree = _degree(reading, change)
    return f"{degree or 'interval'} {word} {on_side(change.side)}" if change.side else f"{degree} overall {word}"


def _came_or_went(reading: Reading, group: list[StatedChange]) -> str:
    """Its size stays in its name, since one film alone shows it."""
    change, subject = group[0], subject_of_changes(reading, group, drop=[])
    things = {one.mention.term for one in group if one.mention}
    is_unsure = change.is_guess or is_doubted(reading, change)
    if any(one.mention and one.mention.size == POSITIVE and one.mention.term.kind == "neutral" for one in group):
        raise Unsure("partial_change")  # A node that is "newly enlarged" was there before.
    if any(thing.kind in ("organ", *AIR_KINDS) for thing in things) or "border" in subject.text:
        raise Unsure("partial_change")  # A part of the body is on both films.
    if change.cue.value in WENT:
        if is_unsure or _is_partly_left(reading, change):
            raise Unsure("change_in_doubt" if is_unsure else "partial_change")
        return f"interval development of {subject}" if subject.frame == "noun" else subject.as_new
    if change.cue.value == "arriving" and re.search(r"\b(?:moderate|large|severe|extensive|marked)\b", reading.text):
        raise Unsure("partial_change")  # What is "now large" may have been small.
    if is_unsure or LASTING.search(subject.text):
        return f"the {'possible' * is_unsure} {subject} {subject.verb('is', 'are')} no longer seen"
    if any(thing.value == DEVICES or thing.kind == "hardware" for thing in things):
        return f"the {subject.text} {subject.verb('has', 'have')} been removed"  # Where it ended is not its name.
    if subject.frame == "noun":
        return f"interval resolution of {subject.definite}"
    return f"{subject.definite} {subject.verb('has', 'have')} resolved"


def _by_degree(reading: Reading, group: list[StatedChange], subject: Subject) -> str:
    change = group[0]
    word, degree = reading.tokens[change.cue.position], _degree(reading, change)
    form, names_its_measure = _form_of(word), re.search(" of |size", subject.text)
    respect = _respect(reading, change) or "in size" * (_is_of_size(word, group) and not names_its_measure)
    if any(_is_lower_bound(reading, one) for one in find_changes(reading) if one.mention is change.mention):
        turned = _opposite(word, group, "er" if form == "er" else "ed")
        return f"{subject.definite} {subject.verb('is', 'are')} stable or {_DEGREES.get(degree, '')} {turned}"
    if change.is_guess:
        return f"findings suggestive of {_opposite(word, group, 'ing')} {subject}"
    if is_doubted(reading, change):
        return f"possibly {_opposite(word, group, 'ing')} {subject}"
    if subject.frame == "noun" or (subject.frame == "adjective" and respect and form != "er"):
        noun = _opposite(word, group, "noun")
        link = f"{respect} of" if respect else "of" if noun == "worsening" else "in"
        return f"{degree or 'interval'} {noun} {link} {subject.definite}"
    # Of an opacity or an organ, "increased" alone may mean more than is normal.
    is_disease = all(one.mention and _is_disease(one) for one in group)
    if subject.frame == "adjective" and (form != "er" or word.words in ("more", "less")):
        is_level = word.term.kind == "level" and is_disease
        return f"{_DEGREES.get(degree, '')} {_opposite(word, group, 'ed' if is_level else 'ing')} {subject}"
    is_perfect = form == "ed" and not (is_disease and _follows_is(reading, change))
    turned = _opposite(word, group, form)
    predicate = " ".join(
        (
            subject.verb("has", "have") if is_perfect else subject.verb("is", "are"),
            _DEGREES.get(degree, ""),
            "worse" if turned == "worsened" and not is_perfect else turned,
            respect * (form != "er"),
        )
    )
    # After a plural, "larger on the left" would compare the two sides.
    if subject.place and not subject.is_plural and _is_followed_by("in? article? side", reading, change):
        return f"{subject.text} {predicate} {subject.place}"
    return f"{subject.definite} {predicate}"


def _form_of(word: Token) -> str:
    """A key of `_AMOUNT` and `_STATE`."""
    if word.term.kind == "comparative":
        return "er"
    return "ing" if word.words.endswith(("ing", "ive")) else "ed"


def _opposite(word: Token, changes: list[StatedChange], form: str) -> str:
    """The opposite of `word`, the change word of all of `changes`, in the `form` that its sentence needs."""
    first, _, quality = word.words.partition(" ")
    if form == "er" and first in ("more", "less") and quality not in ("", "well"):
        return f"{'less' if first == 'more' else 'more'} {quality}"
    return (_AMOUNT if _is_amount(word, changes) else _STATE)[changes[0].direction][form]


def _is_of_size(word: Token, changes: list[StatedChange]) -> bool:
    """A heart, or a nodule that has grown, does not "decrease": it decreases in size."""
    is_organ = all(change.mention and change.mention.term.kind == "organ" for change in changes)
    return _is_amount(word, changes) and (is_organ or _GROWTH.search(word.words) is not None)


def _is_amount(word: Token, changes: list[StatedChange]) -> bool:
    # More air is better and more of a finding is worse, so only "better" and "worse" suit a list of both.
    if any(change.mention and change.mention.term.kind in AIR_KINDS for change in changes):
        return False
    return word.term.kind in ("amount", "level") or word.words in _SIZES or _GROWTH.search(word.words) is not None


def _is_disease(change: StatedChange) -> bool:
    return (
        change.mention is not None
        and change.mention.term.kind == "finding"
        and change.mention.term.value != "lung_opacity"
    )


def _follows_is(reading: Reading, change: StatedChange) -> bool:
    return any(token.words in ("is", "are") for token in reading.tokens[: change.cue.position][-2:])


def _degree(reading: Reading, change: StatedChange) -> str:
    near = reading.tokens[: change.cue.position + 2][-4:]
    words = {
        token.words
        for token in near
        if token.words.endswith("ly") or token.start < reading.tokens[change.cue.position].start
    }
    return next((degree for degree, adverb in _DEGREES.items() if words & {degree, adverb}), "")


def _respect(reading: Reading, change: StatedChange) -> str:
    following = reading.tokens[change.cue.position + 1 :][:2]
    return next((token.words for token in following if _RESPECT.fullmatch(token.words)), "")


def _may_describe_one_film(reading: Reading, change: StatedChange, mention: Mention) -> bool:
    """With no word of time, it may mean "than normal" (increased opacity) or "than others" (larger nodules)."""
    word = reading.tokens[change.cue.position]
    is_dated = any(token.term.kind in ("time", "change") or token.term.value == "perfect" for token in reading.tokens)
    if is_dated or change.cue.position > change.phrase.positions[mention.at]:
        return False
    noun = reading.words_of(change.phrase, mention)
    if word.words in ("increased", "increase") and "markings" in noun:
        return True
    if word.term.kind == "level":
        return change.direction == "worsening" and _LEVELS.search(noun) is not None
    is_one_to_a_side = mention.term.value in ("pleural_effusion", "pneumothorax") or mention.term.kind in AIR_KINDS
    return (
        word.term.kind == "comparative"
        and word.words not in ("more", "less", "worse", "better")
        and not is_one_to_a_side
    )


def _is_partly_left(reading: Reading, change: StatedChange) -> bool:
    """Whether some of what "has resolved" is still there, so that it would not be new."""
    later = reading.tokens[change.cue.position + 1 :]
    if not any(token.words in _LEFT_OVER for token in later) or any(token.term.kind == "negation" for token in later):
        return False
    left = [
        one.term
        for phrase, one in reading.mentions()
        if phrase.positions[one.at] > change.cue.position and not one.cues
    ]
    return not left or any(
        change.mention and term.value in ("lung_opacity", change.mention.term.value) for term in left
    )
