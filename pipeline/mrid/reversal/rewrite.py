"""Turning one clause around. It must fit one of three frames from end to end, and is rebuilt from the parts read.

Noun:       "slight increase in the effusion"
Predicate:  "the effusion has slightly increased"
Adjective:  "slightly increased effusion"
"""

import re
from contextlib import suppress
from functools import lru_cache

from mrid.reversal.clauses import SIZE
from mrid.reversal.cues import CACHED_CLAUSES, Cue, Scale, find_cues
from mrid.reversal.framing import ON_THIS_FILM
from mrid.reversal.phrases import Name, Unsure, read_name, read_place, without_one_sided_words
from mrid.reversal.vocabulary import DEVICE, DISEASE, tag

_DEGREE = (
    r"(?:(?:very|(?:slight|minimal|mild|moderate|marked|substantial|significant|considerab|dramatical|marginal|great"
    r"|noticeab|appreciab|gradual|slow|rapid|steadi|progressive|clear|definite|probab|possib|like"
    r"|obvious|remarkab|notab|continuous|quick|drastical|striking|distinct)ly|much|somewhat"
    r"|perhaps|a (?:little|bit)|(?:(?:grossly|essentially) )?(?:stable|unchanged|similar) (?:to|or))(?: |$))*"
)
_WHOLLY = r"(?:(?:complete(?:ly)?|entirely|fully?|essentially|virtually|total(?:ly)?|interval|interim|x{4})(?: |$))*"
_AMOUNT = (
    rf"(?:(?:{SIZE}|some|very|considerable|dramatic|remarkable|noticeable|definite|gradual|rapid|slow|progressive"
    r"|steady|obvious|notable|continuous|quick|drastic|striking|distinct|clear|evident|major"
    r"|interval|interim|radiologic(?:al)?|radiographic) )*"
)
_MEASURE = (
    r"(?:size|extent|severity|number|density|volume|prominence|conspicuity|caliber|width|opacity|appearance|intensity"
    r"|thickness)"
)
_RESPECT = rf"in (?:both )?{_MEASURE}(?:(?:,|,? and) (?:in )?{_MEASURE})*"
THERE_IS = (
    r"(?:there(?:'s| is| are| was| were| has| have| had)(?: been)? (?:evidence of )?|note is made of |evidence of "
    r"|(?:the |chest )*(?:x-?ray|radiograph|film) (?:show|demonstrate|reveal)(?:s|e?d) )?"
)
_VERB = (
    r"(?:is|are|has|have|had)(?: become)?|was|were|(?:appears?|seems?)(?: to (?:be|have))?"
    r"|(?:may|might|could) (?:be|have)"
)


def _frame(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_BEFORE_NOUN = _frame(
    rf"(?P<there>there (?:appears|does appear|seems) to be |{THERE_IS})(?:an? |the )?(?P<amount>{_AMOUNT}){_WHOLLY}"
)
_AFTER_NOUN = _frame(rf"(?:(?P<respect>{_RESPECT}) (?=of ))?(?:(?:seen |noted )?(?P<link>of|in|at) (?P<name>.+?))?")
_BEFORE_PREDICATE = _frame(rf"(?P<name>.*?)(?:^|,? )(?:(?P<verb>{_VERB}) )?(?P<degree>{_DEGREE}){_WHOLLY}")
_AFTER_PREDICATE = _frame(
    rf"(?P<quality>aerated|expanded|inflated)? ?(?P<degree>{_DEGREE}){_WHOLLY}(?P<respect>{_RESPECT}\b(?! of))? ?"
    r"(?:x{4}$)?(?P<place>.*)"
)
_BEFORE_ADJECTIVE = _frame(
    rf"{THERE_IS}(?:an? |some |(?P<the>the ))?(?P<name>(?:(?!the |of |in )[\w-]+ )*?)(?P<degree>{_DEGREE}){_WHOLLY}"
)
_PRONOUN = _frame(r"(?:it|this|they|these)?")

_NOUN = _frame(r"\w+(?:ion|ment|ance)|growth|increase|decrease|worsening|clearing|(?:in|de)creasing")
# The opposite of a change of degree, by its scale and whether it is rising.
_OPPOSITES = {
    (Scale.AMOUNT, True): {"noun": "decrease", "ed": "decreased", "ing": "decreasing", "er": "smaller"},
    (Scale.AMOUNT, False): {"noun": "increase", "ed": "increased", "ing": "increasing", "er": "larger"},
    (Scale.STATE, True): {"noun": "improvement", "ed": "improved", "ing": "improving", "er": "better"},
    (Scale.STATE, False): {"noun": "worsening", "ed": "worsened", "ing": "worsening", "er": "worse"},
}
_COMPARATIVE = _frame(r"(?:more|less)\b.*|\w+er|worse")
LEVEL = ("increased", "decreased", "reduced", "diminished")  # These may compare with what is normal.
_GROWTH = _frame(r"enlarg\w+|grow\w+|shr[iu]nk\w*")
_LASTING = _frame(r"fracture|deformit|wedging|scar|fibrosis|calcification|granuloma|hernia")
_ONE_PLACE = _frame(r"(?:pleural |pulmonary )?(?:effusion|pneumothorax|consolidation|pneumonia|edema)")
_DEVICE_COURSE = _frame(r" (?:ends?|ending|terminat\w+|project\w+|is|has been|in (?:place|\w+ position))\b.*")
_CONTINUES = _frame(r"\bcontinues? to (increas|decreas|improv|worsen|progress|enlarg)e?\b")
_SAID_TWICE = _frame(
    r"(?<=decrease)/improvement|(?<=improvement)/decrease|(?<=increase)/worsening"
    r"|\bprogressive (?=increas|decreas|improv|worse|deteriorat|clearing|enlargement|reduction|regression|\w+sorption)"
)
_MEASURE_FIRST = _frame(r"\b(size|density) (increase|decrease|reduction) (?:of|in)\b")
_ALSO_ARRIVED = _frame(r"^(.*\bnew .+?) (?:has|have) (?:appeared|developed)\b")


@lru_cache(CACHED_CLAUSES)
def flip(clause: str, dated: bool, subject: str | None) -> str:
    """The opposite of `clause`.

    `dated` says that its sentence is surely about time. `subject` stands in if it has none: "which is larger".
    """
    text = _CONTINUES.sub(r"is \1ing", _SAID_TWICE.sub("", _ALSO_ARRIVED.sub(r"\1", clause)))
    text = re.sub(r"^there (?:is|are) no longer (?:any |evidence of )?", "resolved ", text, flags=re.IGNORECASE)
    text = _MEASURE_FIRST.sub(lambda match: f"{match[2]} in {match[1].lower()} of", text)
    cues = find_cues(text, compared=True)
    if len(cues) != 1 or cues[0].words in ("newly", "no longer"):
        raise Unsure
    [cue] = cues
    before = f"{without_one_sided_words(text[: cue.start])} ".lstrip()
    # "Larger on the radiograph" may compare it with a CT.
    after = without_one_sided_words(text[cue.end :] if _form(cue) == "er" else ON_THIS_FILM.sub("", text[cue.end :]))
    for frame in (_as_noun, _as_predicate):
        with suppress(Unsure):
            return frame(before, cue, after, dated, subject)
    return _as_adjective(before, cue, after, dated)


def _as_noun(before: str, cue: Cue, after: str, dated: bool, subject: str | None) -> str:
    if cue.words.endswith(("ion", "ment")) and re.match("(?:right|left|bilateral|bibasilar) ", after):
        after = f"of {after}"  # Telegraphic: "resolution left effusion".
    opening, ending = _fit(_BEFORE_NOUN, before), _fit(_AFTER_NOUN, after)
    _fit(_NOUN, cue.words)
    there, amount = opening["there"].lower(), opening["amount"].lower()
    lead = there if " to be" in there else "there has been " * there.startswith("there")
    if cue.scale is Scale.PRESENCE:
        name = _came_or_went(ending["name"] or "")
        if name.kind == "d" or ending["link"] != "of":
            raise Unsure
        if cue.rising and _LASTING.match(name.head):
            return _gone(name)
        change = f"resolution of the {name.text}" if cue.rising else f"development of {name.indefinite}"
        return f"{lead}interval {change}"
    if not ending["name"] and not subject:
        if cue.scale is not Scale.STATE or not (dated or "radio" in amount):
            raise Unsure  # "Improvement" alone may be the patient's.
        return f"{lead}{amount or 'interval '}{_OPPOSITES[cue.scale, cue.rising]['noun']}"
    name = _on_both_films(ending["name"] or f"the {subject}")
    opposite = _opposite(cue, name, "noun")
    respect = ending["respect"] or _implied_respect(cue, name)
    link = f"{respect} of" if respect else "of" if opposite == "worsening" and name.kind != "o" else "in"
    if cue.scale is Scale.AMOUNT and not dated and name.head in ("markings", "density", "lucency", "kyphosis"):
        raise Unsure
    article = "a " if lead and cue.scale is Scale.AMOUNT and re.match(rf"(?:{SIZE}) ", amount) else ""
    return f"{lead}{article}{amount or 'interval '}{opposite} {link} {name.as_said}"


def _as_predicate(before: str, cue: Cue, after: str, dated: bool, subject: str | None) -> str:
    opening, ending = _fit(_BEFORE_PREDICATE, before), _fit(_AFTER_PREDICATE, after)
    said, verb, place = opening["name"], (opening["verb"] or "").lower(), read_place(ending["place"])
    degree = f"{opening['degree']} {ending['degree']}".lower().strip()
    if verb in ("was", "were"):
        verb = "has"  # So "was absorbed" is read, and "was larger" is not.
    borrowed = _PRONOUN.fullmatch(said) is not None
    said = f"the {subject or ''}" if borrowed else re.sub(f"^{THERE_IS}", "", said, flags=re.IGNORECASE)
    name = read_name(said, keep_size=False)
    if borrowed and name.plural and verb in ("is", "has", "appears"):
        raise Unsure  # "Effusion and atelectasis, which has increased" leaves open which of them has.
    if cue.scale is Scale.PRESENCE:
        if (
            degree not in ("", "gradually", "slowly", "rapidly")
            or ending["respect"]
            or verb.startswith(("may", "might", "could"))
        ):
            raise Unsure  # A doubt does not become a fact.
        return _flip_presence(cue, _came_or_went(f"{said} {place}"))

    name = _on_both_films(said)
    form, perfect = _form(cue), bool(re.search(r"\bha(?:s|ve|d)\b", verb))
    if form == "noun" or (perfect and form != "ed" and "become" not in verb) or (ending["quality"] and form != "er"):
        raise Unsure
    if not (dated or perfect or (borrowed and form != "er")) and _may_describe_one_film(cue, name, place):
        raise Unsure
    opposite = _opposite(cue, name, form)
    if ending["quality"]:
        opposite = f"{'better' if cue.rising else 'less well'} {ending['quality']}"
    ranged = degree.endswith((" to", " or")) or " to " in degree or " or " in degree
    if form == "ed" and not ranged and (not verb or (verb in ("is", "are") and not DISEASE.fullmatch(name.head))):
        verb, perfect = "has", True
    if opposite == "worsened" and not perfect:
        opposite = "worse"
    respect = ending["respect"] or (_implied_respect(cue, name) if form != "er" else "")
    return f"{name.as_said} {_agree(verb or 'is', name)} {degree} {opposite} {respect} {place}"


def _as_adjective(before: str, cue: Cue, after: str, dated: bool) -> str:
    opening, form = _fit(_BEFORE_ADJECTIVE, before), _form(cue)
    said, degree = opening["name"] + after, opening["degree"].lower()
    if form == "noun" or cue.words.startswith("no longer") or re.search("[fq]", tag(opening["name"])[1]):
        raise Unsure
    if opening["the"] and (form != "ing" or opening["name"]):
        raise Unsure  # "The enlarging nodule" tells of a change, and "the increased opacity" only points.
    if cue.scale is Scale.PRESENCE:
        if degree:
            raise Unsure
        return _flip_presence(cue, _came_or_went(_DEVICE_COURSE.sub("", said) if DEVICE.search(said) else said))
    name = _on_both_films(said)
    if not dated and (_may_describe_one_film(cue, name, "") or (form == "er" and _is_any_comparison(cue, name))):
        raise Unsure
    if cue.words in ("more", "less"):
        return f"there {_agree('is', name)} {degree}{_opposite(cue, name, form)} {name.text}"
    if form != "er" and _implied_respect(cue, name):
        return f"{degree}{_opposite(cue, name, form)} size of the {name.text}"
    # "Increasing opacity" can only be a change, and "worsening" reads better than "worsened".
    if cue.scale is Scale.STATE and not name.head.startswith("volume"):
        form = "ed" if degree and form != "ing" else "ing"
    elif cue.scale is Scale.STATE or (form == "ed" and not DISEASE.fullmatch(name.head)):
        form = "ing"
    return f"{degree}{_opposite(cue, name, form)} {name.text}"


def _fit(frame: re.Pattern[str], text: str) -> re.Match[str]:
    if match := frame.fullmatch(text):
        return match
    raise Unsure


def _form(cue: Cue) -> str:
    """The cue's ending, as in `_OPPOSITES`."""
    if _COMPARATIVE.fullmatch(cue.words):
        return "er"
    if cue.words.endswith(("ing", "ive")):
        return "ing"
    return "ed" if cue.words.startswith(("new", "no longer")) or cue.words.endswith(("ed", "own", "unk")) else "noun"


def _opposite(cue: Cue, name: Name, form: str) -> str:
    if form == "er" and cue.words.startswith(("more", "less")) and cue.scale is Scale.AMOUNT:
        return ("less" if cue.rising else "more") + cue.words[4:]
    if cue.words in ("lower", "higher"):
        return "lower" if cue.rising else "higher"
    if cue.words == "developing":
        return "resolving"
    if name.head.startswith("volume") and cue.scale is Scale.STATE:  # Better volumes are larger ones.
        return _OPPOSITES[Scale.AMOUNT, not cue.rising][form]
    return _OPPOSITES[cue.scale, cue.rising]["ed" if cue.words == "greater" else form]


def _implied_respect(cue: Cue, name: Name) -> str:
    """A heart or a growing nodule does not "decrease": it decreases in size."""
    organ = name.kind == "o" and cue.scale is Scale.AMOUNT
    if organ and name.head not in ("heart", "silhouette", "mediastinum", "node", "nodes"):
        raise Unsure
    return "in size" if organ or (_GROWTH.fullmatch(cue.words) and name.kind != "q") else ""


def _may_describe_one_film(cue: Cue, name: Name, place: str) -> bool:
    """Whether the cue may mean "than normal" (increased opacity) or "than elsewhere" (worse at the base)."""
    if cue.words in LEVEL:
        lesser_opacity = not cue.rising and name.head.startswith("opaci")
        return not (DISEASE.fullmatch(name.head) or lesser_opacity or name.text.startswith("size of"))
    return _form(cue) == "er" and bool(place) and (name.plural or not _ONE_PLACE.fullmatch(name.text))


def _is_any_comparison(cue: Cue, name: Name) -> bool:
    """Whether the cue may pick one finding out of several: "smaller nodules", "more confluent opacity"."""
    return cue.words not in ("more", "less", "lower", "better", "worse") and not re.search("effusion|thorax", name.head)


def _on_both_films(text: str) -> Name:
    name = read_name(text, keep_size=False)
    if name.kind == "d":
        raise Unsure
    return name


def _came_or_went(text: str) -> Name:
    """A finding or a device: a lung that "has cleared" is neither. Its size stays, since one film alone shows it."""
    name = read_name(text, keep_size=True)
    if name.kind not in "fd" or name.head in ("change", "involvement"):
        raise Unsure
    return name


def _flip_presence(cue: Cue, name: Name) -> str:
    return _gone(name) if cue.rising else f"new {name.text}"


def _gone(name: Name) -> str:
    if _LASTING.match(name.head):  # These do not resolve from one film to the next.
        return f"the {name.text} {_agree('is', name)} no longer seen"
    return f"the {name.text} {_agree('has', name)} {'been removed' if name.kind == 'd' else 'resolved'}"


def _agree(verb: str, name: Name) -> str:
    if name.kind == "x":  # A hidden word shows no number.
        return verb
    first, space, rest = verb.partition(" ")
    for forms in (("is", "are"), ("has", "have", "had"), ("appears", "appear"), ("seems", "seem")):
        if first in forms:
            return forms[name.plural] + space + rest
    return verb
