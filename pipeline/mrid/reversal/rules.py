"""Step 2 of section 5.3 without a language model. It knows the usual ways to word a change, and refuses the rest."""

import re

from mrid.reversal.clauses import INTERPRETATION, ONE_WAY, SIZE, Clause, Kind
from mrid.reversal.cues import ADVERB, NEGATION, Scale
from mrid.reversal.decompose import temporal_clauses
from mrid.reversal.inversion import Inversion
from mrid.reversal.phrases import SUBJECT, Unsure, finish, is_plain, is_plural, noun_phrase
from mrid.reversal.rewrite import flip_grade, flip_presence

_INTERPRETS = re.compile(rf",? (?:{INTERPRETATION}) ", re.IGNORECASE)
_COORDINATES = re.compile(r",? (?:and|but|with|while|whereas|as well as) |, |; ", re.IGNORECASE)
_NO_SUBJECT = re.compile(
    r"(?:(?:it|this|they|these) )?(?P<verb>(?:is|are|has|have|appears?) )?"
    rf"(?:(?:{ADVERB}|now|also|since|much|somewhat|further|(?:similar|stable|unchanged) (?:to|or)) )*",
    re.IGNORECASE,
)
_DESCRIBED = re.compile(
    rf"(?<!there) (?:is|are|appears?|remains?) (?:\w+ly |now |again |still )*(?:(?:{SIZE}) to )?"
    rf"(?:{SIZE}|enlarged|low|elevated|widened|prominent)(?: in size)?$",
    re.IGNORECASE,
)
_BARE_CHANGE = re.compile(
    r"(?:(?:slight|mild|marked|some) )?(?:interval )?(?:improvement|worsening|increase|decrease|progression)"
)
_OTHER_PLACE = re.compile(r"(?:\w+ly )?(?:\w+ed|worse|better|larger|smaller) on the (?:right|left)")
_PARTIAL = re.compile(
    r"\b(?:partial(?:ly)?|near(?:ly)?|almost|largely|mostly|substantial(?:ly)?|marked(?:ly)?|significant(?:ly)?|some"
    r"|somewhat|slight(?:ly)?|incomplete(?:ly)?|further|continued)(?:[- ](?:complete(?:ly)?|entirely|total(?:ly)?))?"
    r"(?P<interval> interval)? (?P<cue>resolved|cleared|resolution)\b",
    re.IGNORECASE,
)

_PARTLY_BETTER = re.compile(
    r"\b(?:partial(?:ly)?|subtotal|incomplete(?:ly)?|(?:near(?:ly)?|almost)[- ]complete(?:ly)?) "
    r"(?=(?:interval )?(?:regress|improv|clearing|decreas))",
    re.IGNORECASE,
)


def invert(sentence: str) -> Inversion:
    """`sentence` as it would read with the two films swapped."""
    try:
        return Inversion(_invert(sentence))
    except Unsure:
        return Inversion(None, failure="no_rule")


def _partial_as_graded(sentence: str) -> str:
    """What has "nearly resolved" is on both films, so it has improved and not gone."""
    return _PARTIAL.sub(
        lambda match: (
            "interval " * bool(match["interval"])
            + ("improvement" if match["cue"].lower() == "resolution" else "improved")
        ),
        _PARTLY_BETTER.sub("", sentence),
    )


def _invert(sentence: str) -> str:
    clauses, compared = temporal_clauses(_partial_as_graded(sentence.lower() if sentence.isupper() else sentence))
    sentences: list[str] = []
    joinable = False  # The last clause was kept in its own shape, so the joint after it still fits.
    for index, clause in enumerate(clauses):
        follows = joinable and _COORDINATES.fullmatch(clause.joint) is not None
        explains = joinable and re.fullmatch(r",? (?:consistent|compatible) with ", clause.joint) is not None
        if clause.kind is Kind.DIRECTIONAL and follows and _OTHER_PLACE.fullmatch(clause.text):
            inverse, attached = flip_grade(f"lung {clause.text}", compared).removeprefix("lung "), True
        elif clause.kind is Kind.DIRECTIONAL:
            text, borrowed = _with_subject(clauses, index)
            graded = all(cue.scale is not Scale.PRESENCE for cue in clause.cues)
            if not graded and _INTERPRETS.search(clause.joint):
                raise Unsure  # "Suggesting new pneumonia" does not become the fact that pneumonia has resolved.
            inverse = flip_grade(text, compared) if graded else flip_presence(text, compared)
            attached = graded and not borrowed and (follows or explains)
            if not attached and _INTERPRETS.search(clause.joint):
                inverse = f"findings suggestive of {noun_phrase(inverse)}"
            joinable = graded
        elif clause.kind is Kind.STABLE and SUBJECT.search(clause.text) and not _INTERPRETS.search(clause.joint):
            inverse, attached, joinable = clause.text, follows, True
            if not is_plain(inverse, stable=True):
                joinable = False
                continue
        else:
            joinable = False
            continue
        if attached:
            sentences[-1] += clause.joint + inverse
        else:
            sentences.append(inverse)
    if not sentences:
        raise Unsure
    # Some cues ("increased markings") speak of time only beside a comparison, and the dated one was taken out.
    if all(clause.kind is Kind.STATIC for clause in temporal_clauses(sentences[0])[0]):
        sentences[0] += " compared to the prior study"
    return " ".join(finish(text) for text in sentences)


def _with_subject(clauses: list[Clause], index: int) -> tuple[str, bool]:
    """The clause's text, given the subject of the clause before if it has none: "an effusion, which is larger"."""
    clause = clauses[index]
    if clause.joint.endswith(" with ") and _BARE_CHANGE.fullmatch(clause.text):
        return f"{clause.text} of the {_subject_before(clauses, index)}", True
    cue = clause.cues[0]
    opening = _NO_SUBJECT.fullmatch(clause.text[: cue.start])
    ending = clause.text[clause.cues[-1].end :]
    if opening is None or (SUBJECT.search(ending) and not re.match(r" (?:on|at) ", ending) and not opening["verb"]):
        return clause.text, False
    if not re.fullmatch(r"(?:,|;|,? (?:and|but|which|though|although)) ", clause.joint):
        raise Unsure
    subject = _subject_before(clauses, index)
    # "Effusion and atelectasis, which has increased" leaves open which of them has.
    if " and " in subject and not re.match(r"(?:are|have) ", opening["verb"] or "are "):
        raise Unsure
    predicate = re.sub(r"^(?:it|this|they|these) ", "", clause.text, flags=re.IGNORECASE)
    if not opening["verb"]:
        perfect = cue.words.endswith("ed") and not re.search(r" (?:to|or) ", opening[0])
        verbs = ("has", "have") if perfect else ("is", "are")
        predicate = f"{verbs[is_plural(subject)]} {predicate}"
    return f"the {subject} {predicate}", True


def _subject_before(clauses: list[Clause], index: int) -> str:
    text = clauses[index - 1].text
    stands_alone = index == 1 or (index > 1 and text.startswith("there "))
    if not stands_alone or clauses[index - 1].cues or clauses[index - 1].kind is Kind.STABLE or NEGATION.search(text):
        raise Unsure
    subject = noun_phrase(_DESCRIBED.sub("", text))
    if "," in subject or ONE_WAY.search(subject):
        raise Unsure
    return subject
