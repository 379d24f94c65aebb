"""The little English grammar that the rules need: noun phrases, number, articles."""

import re

from mrid.reversal.clauses import SIZE, VERB
from mrid.reversal.cues import ADVERB, NEGATION, SEEN, STABLE, words


class Unsure(Exception):
    """The rules cannot be certain of this sentence's inversion."""


_ABNORMALITY = (
    r"effusions?|o?edema|\w*pneumothora\w+|pneumo\w+|consolidat\w+|atelecta\w+|opaci\w+|infiltrat\w+|densit\w+|nodul\w+"
    r"|mass(?:es)?|lesions?|disease|congestion|cardiomegaly|fractures?|collapse|thickening|fluid|emphysema|air|gas"
    r"|collections?|shadow\w*|haz\w+|blunting|elevation|widening|enlargement|prominence|engorgement|fullness|cavit\w+"
    r"|\w*adenopathy|infection|aspiration|failure|overload|CHF|fibrosis|scarring|hernia|shift|process|abnormalit\w+"
    r"|hemorrhage|hematoma|hemothorax|distention|distension|dilat\w+|deformit\w+|loss|markings|lucenc\w+|foc(?:us|i)"
    r"|metasta\w+|tortuosity|cuffing|reticulation|attenuation|involvement|changes|ARDS|abscess|empyema|contusions?"
    r"|\w*scoliosis|calcifications?"
)
DEVICE = words(r"tubes?|lines?|catheters?|PICC|pacemaker|pacer|drains?|stents?|devices?|port|ICD|AICD|leads?|wires?")
ABNORMALITY = words(_ABNORMALITY)
SUBJECT = words(
    rf"{_ABNORMALITY}|aerat\w+|volumes?|inflation|expansion|inspirat\w+|ventilation|heart|cardi\w+|mediastin\w+|hil\w+"
    r"|lungs?|pulmonary|pleural|vascula\w+|interstiti\w+|radiolog\w+|radiographic|findings|appearances?|lobes?|bases?"
    rf"|subcutaneous|{DEVICE.pattern}|(?:right|left)$|^the (?:right|left)(?= (?:is|has)\b)"
)
_MEASUREMENT = re.compile(
    r" (?:from [\d.]+(?: ?[cm]m)? )?to [\d.]+ ?[cm]m$|"
    r"(?:\b(?:approximately|about|up to) )?\b\d+(?:\.\d+)?(?: ?x ?\d+(?:\.\d+)?)*[- ]?[cm]m\b(?: diameter)? ?"
)
_SIZES = rf"(?:(?:very|relatively|moderately) )?(?:{SIZE})(?:[- ](?:to|and)[- ](?:{SIZE})|-(?:{SIZE}))?(?:[- ]sized?)?"
_GRADE_NOUN = (
    r"increas|decreas|improvement|worsening\b(?: of| in|$)|progression|regression|reduction|deterioration|clearing"
)
_SIZE = re.compile(
    rf"\b(?:from {_SIZES} )?to {_SIZES}$|(?<!more )(?<!less )\b{_SIZES},? "
    rf"(?!(?:(?:interval|overall|further|radiological) )*(?:(?:{_GRADE_NOUN})"
    r"(?!ed|ing(?! of))|(?<=interval )enlargement)|bowel|airways?)",
    re.IGNORECASE,
)
_AMOUNT_OF = re.compile(rf"\b(?:an? )?{_SIZES} (?:amount|degree) of ", re.IGNORECASE)
# True of one film, or of one direction of time.
_ONE_SIDED = re.compile(
    rf"\b(?:(?:previously|prior) (?:{SEEN}|reported|mentioned|identified)|previously|pre-?existing|pre-?existent|known"
    r"|(?:the )?patient's|residual|remaining|persistent|persisting|continued|ongoing|further|again|now|still|also|since"
    r"|already|subsequent(?:ly)?|additional(?:ly)?,?|however,?|otherwise,?|even)(?: |$)",
    re.IGNORECASE,
)
_UNSAFE = words(
    r"than|compar\w+|prior|previous|earlier|later|ago|yesterday|before|after|post|from|when|until|days?|hours?|weeks?"
    r"|months?|years?|he|she|patient|it|this|these|they|those|that|who|where|having|being|because|as|more|less|most|only"
    r"|normal|clear|low|lower(?! (?:lob|lung|zone|and|left|right|chest|hemi|half))|complete(?:ly)?|entire(?:ly)?|total"
    r"|remov\w+|placement|insertion|bec[ao]me|continu\w+|remain\w*|persist\w*|recurr\w+|was|were|had|current|recent"
    r"|admission|discharge|treatment|therapy|rest|other|above|below|tip|versus|CT|follow-?up|repeat"
    r"|into|similar(?! to \w+ly| or)|(?<!appears )(?<!appear )(?<!seems )to (?:have|be)"
)
_THERE_IS = re.compile(
    r"^(?:there(?:'s| is| are| has| have| appears to be)(?: been)?(?: evidence of)? |note is made of |evidence of )",
    re.IGNORECASE,
)
_IS_SEEN = re.compile(
    rf" (?:(?:is|are) (?:{SEEN})|(?:remains? )?(?:noted|seen|present|identified|demonstrated)|persists?|remains?$)\b",
    re.IGNORECASE,
)
_PREPOSITION = re.compile(
    r" (?:of|in|at|on|within|along|over|overlying|projecting|involving|throughout|near|adjacent|around|under|beneath"
    rf"|behind|across|with|for|bilaterally|{ADVERB}$)\b"
    rf"| to (?!(?:{SIZE})\b)",
    re.IGNORECASE,
)
_DANGLING = re.compile(r"^(?:with|and|or|but|to|of)\b|\b(?:with|and|or|but|to|of|in|the|an?)(?:,|$)", re.IGNORECASE)
_ARTICLE = re.compile(r"^(?:the|an?|some) ", re.IGNORECASE)
_SINGULAR_IN_S = re.compile(r"(?:is|us|ss|gas|ARDS)$", re.IGNORECASE)
_PLURAL = re.compile(r"(?:s|foci|bullae|hila)$", re.IGNORECASE)


def is_plain(text: str, stable: bool = False) -> bool:
    """Whether `text` is free of words that tie it to one film, one date or another sentence."""
    if stable:
        text = STABLE.sub("", text)
    return not (_UNSAFE.search(text) or NEGATION.search(text) or re.search(r"[()?:\"<>_]|\d[\d/:.-]{2,}", text))


def without_one_sided_words(text: str) -> str:
    return _ONE_SIDED.sub("", text).strip(" ,")


def without_sizes(text: str) -> str:
    """Drop sizes, which differ between the films, but keep how much a thing changed ("slight increase")."""
    return _SIZE.sub("", _AMOUNT_OF.sub("", _MEASUREMENT.sub("", text))).strip()


def noun_phrase(text: str) -> str:
    """What `text` says is there: "There is a nodule seen in the apex" gives "nodule in the apex"."""
    text = _THERE_IS.sub("", without_one_sided_words(text))
    text = _ARTICLE.sub("", _IS_SEEN.sub("", text)).strip(" ,")
    if VERB.search(text) or not SUBJECT.search(text) or _PREPOSITION.match(f" {text}"):
        raise Unsure
    first, space, rest = text.partition(" ")
    return (first.lower() if first[1:].islower() else first) + space + rest


def head(phrase: str) -> str:
    """A noun phrase up to its first preposition."""
    return _PREPOSITION.split(phrase)[0]


def is_plural(phrase: str) -> bool:
    nouns = head(phrase)
    before, _, after = nouns.rpartition(" and ")
    if ABNORMALITY.search(before) and ABNORMALITY.search(after):
        return True
    # In "opacity in the base and left effusion" the second subject hides behind the preposition.
    if re.search(rf"(?:,| and) .*{ABNORMALITY.pattern}", phrase[len(nouns) :], re.IGNORECASE):
        raise Unsure
    return bool(_PLURAL.search(nouns)) and not _SINGULAR_IN_S.search(nouns)


def finish(text: str) -> str:
    """Make `text` a sentence, with "a" and "an" suited to the words that now follow them."""
    text = re.sub(r"\b([Aa])n? (?=([a-z]{3}))", _article, " ".join(text.split()))
    text = re.sub(r"^(?:adjacent|associated|accompanying) ", "", text)
    if VERB.match(text) or _DANGLING.search(text):
        raise Unsure
    return f"{text[0].upper()}{text[1:]}."


def _article(match: re.Match[str]) -> str:
    return match[1] + ("n " if match[2][0] in "aeiou" and match[2] != "uni" else " ")
