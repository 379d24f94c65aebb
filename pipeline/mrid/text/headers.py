"""The headers and signatures of reports, as hospitals other than MIMIC's write them."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

_STUDY = r"(?:exam|examination|study|studie|procedure|film|imaging|radiograph|x ray|request|referral)s?"
_SIGNED = (
    r"(?:(?:co ?|e-? ?)?signed|dictated|reported|read|verified|approved|authori[sz]ed|authenticated|transcribed|typed|"
    r"reviewed|interpreted|finali[sz]ed|attested|validated|checked|released|prepared|edited|addended)"
)
_HOW = r"(?:electronically|digitally|finally|final|preliminary|report)"
_SIGNING = rf"(?:{_HOW} )*{_SIGNED}(?:(?: and | ?[&/] ?|, | )(?:{_HOW} )?{_SIGNED})*(?: {_HOW}| off| out)?"
_ATTESTING = r"(?:(?:personally|independently) )?(?:reviewed|interpreted|attest|certify)"
_DOCTOR = r"(?:radiologist|physician|doctor|clinician|consultant|provider|radiographer|resident|registrar|fellow)"

# Each is matched against a header's words, in lower case and without numbers or punctuation. The first to match wins.
SPELLINGS = {
    "history": r"(?:(?:relevant|pertinent|brief|additional|provided|patient|past|medical|clinical) )*"
    r"(?:history|hx)|pmh|"
    r"(?:relevant )?clinical(?: (?!correlation)\w+){0,3}|patient information|(?:signs (?:and )?)?symptoms|background|"
    r"(?:chief|presenting) complaint|presentation|(?:admitting|admission|provisional|working|referring) diagnosis|"
    r"(?:prior|previous) (?:report|findings|impression)",
    "indication": rf"i?n?dications?(?: for {_STUDY})?|idication|reasons?(?: for(?: the| this)? \w+)?|question|query|"
    rf"request(?: details)?|{_STUDY} (?:reason|indication)|"
    r"history (?:and )?indications?|indications? (?:and )?history",
    "impression": r"(?:(?:final|overall|radiologic(?:al)?|radiographic|diagnostic|radiologist s|"
    r"findings(?: and)?) )?"
    r"(?:impression|conclusion|opinion|summary|assessment)(?:s| s)?"
    r"(?: (?:and )?(?:recommendations?|plan|conclusions?))?|"
    r"impresson|imprression|imoression|impressoin|imprssion|impresion|imperssion|mpression|impession|imp|"
    r"summary of findings",
    "findings": r"(?:(?:other|additional|incidental|key|main|imaging|radiologic|radiological|radiographic|chest|x ray|"
    r"cxr|reference|radiology|final|full|original|radiologist s) )*"
    r"(?:finding|report|observation|description|result|interpretation|narrative)(?:s| s| text)?|"
    r"(?:imaging|radiology) notes?|findins|findindgs|findgings|findngs|findnings|finidngs|chest two views",
    "addendum_end": r"end (?:of )?addend(?:um|a)|addendum ends?",
    "addendum": r"(?:(?:final|report|first|second|third|begin|start of) )?"
    r"(?:addendum|addenda|amendment|correction|erratum|update)(?: (?:by|on|to|dated|from) .*| begins| starts)?|"
    r"(?:addended|amended|supplementary) report",
    "comment": r"comments?",
    "diagnosis": r"(?:final )?diagnos[ie]s|dx",
    "comparison": rf"(?:comparison|comparision|comparsion|comparrison)(?:s| s)?(?: {_STUDY})?|priors?|"
    rf"(?:prior|previous|reference) {_STUDY}",
    "technique": r"technique|technical (?:factors|quality)|(?:type of )?(?:exam|examination|study|procedure)"
    r"(?: (?:type|performed|description))?|"
    r"views?|projections?|protocol|modality",
    "identity": r"(?:patient(?: s)? )?(?:name|id|age|sex|gender|dob|date of birth|mrn)|patient|"
    rf"(?:accession|hospital|nhs|record|account|order)(?: number| no)?|(?:{_STUDY} |report )?date(?: (?:and )?time)?|"
    rf"date of (?:{_STUDY}|service)|(?:referring|ordering|requesting)(?: {_DOCTOR})?|(?:referred|ordered|requested) by",
    "advice": r"recommendation(?:s| s)?|notification|communication|wet ?read|pfi|disclaimer",
    "signature": rf"{_SIGNING}(?: (?:by|on|at|date))?|(?:electronic |digital )?signature|author|report by|"
    r"attestation|attending|"
    rf"(?:(?:reporting|attending|reading|interpreting|consultant|staff|dictating|signing) )?{_DOCTOR}(?: name)?|"
    r"transcriptionist|technologist|reporter|end of report|"
    r"(?:kind |best )?regards|(?:yours )?sincerely|yours faithfully",
}
_NAME = re.compile("|".join(f"(?P<{name}>{spellings})" for name, spellings in SPELLINGS.items()))
LONGEST_HEADER = 70  # characters

_ASIDE = re.compile(r"\([^()]{2,}\)|\b[ap]m\b")
_NEVER_PROSE = re.compile("technique|comparison", re.IGNORECASE)
_NUMBERED = re.compile(r"[^\W\d] ?#?\d")
_WORD = re.compile(r"[^\W\d_]+")
_OPENING_HEADER = re.compile(r"(\[[\w /]+\]:?|[\w /]+;)")  # "[Findings] ..." or "Findings; ..."
_SEPARATOR = re.compile(r"(?<!\d):|:(?!\d)| [-\u2013\u2014]+ |[\u2013\u2014]|(?<=[A-Za-z])-+ ")
_LAST_CLAUSE = re.compile(r"(?<!\b[Dd][Rr])(?<!\d)[.!?;:|]|(?<=\d)[.;|](?= )")
# These are headers even when the words before them lack a full stop.
_PLAIN_HEADER = re.compile(
    r"(?:\b|(?-i:(?<=[a-z])(?=[A-Z])))"
    r"(?:(?:clinical |final )?(?:findings|impressions?|conclusions?|history|indications?|comparisons?|technique|"
    rf"addendum|recommendations?|details)|{_SIGNING} by)$",
    re.IGNORECASE,
)
_SENTENCE = r"(?:^|(?<=[.!?|] ))"
_SIGNED_BY = re.compile(
    rf"{_SENTENCE}\W{{0,4}}(?:(?:(?:this|the) )?(?:{_STUDY}|report|document|images) (?:(?:was|were|is|has been) )?)?"
    rf"(?:{_SIGNING}(?: on [\d/. :-]{{6,20}})? by(?! (?:the |a )?(?:patient|ct|prior|previous))|signed\b|"
    r"dictated\b|s/ )|"
    rf"\b(?:electronically|digitally) {_SIGNED}|"
    rf"{_SENTENCE}I(?:, the [\w ]{{1,30}},)?(?: have)? {_ATTESTING}|"
    rf"\bI have personally reviewed|{_SENTENCE}By (?:my electronic signature|signing)|"
    r"\b(?:physician to physician|radiology consult\w* line)",
    re.IGNORECASE,
)
_MAY_SIGN = re.compile(
    " by|sign(?:ed|ing|ature)|dictated|reviewed|interpreted|attest|certify|tronically|digitally|/s/|physician|consult"
)
_PERSON = r"(?!(?i:was|is|has|aware|notified|informed|paged|called|to)\b)[A-Z][\w'\u2019.-]*,?"
_TITLE = r"(?:M\.?D|D\.O|FRCR|FRANZCR|FRCPC|MBBS|MBChB|(?i:radiologist))\b\.?"
_NAME_ALONE = re.compile(
    rf"\W{{0,4}}(?:(?i:dr|prof)\b\.?(?: {_PERSON}){{1,6}}|(?:{_PERSON} ){{1,6}}\(?{_TITLE})(?:[ ,(][^a-z]*)?\)?"
)
_CLOSING_NAME = re.compile(rf"(?<=\. )Dr\.?(?: {_PERSON}){{1,3}}$")


class Header(NamedTuple):
    name: str
    start: int
    end: int


@lru_cache(maxsize=4096)
def section_name(header: str) -> str | None:
    """The key of `SPELLINGS` that these words spell, if any."""
    if len(header) > LONGEST_HEADER:
        return None
    match = _NAME.fullmatch(" ".join(_WORD.findall(_ASIDE.sub(" ", header.lower()))))
    return match.lastgroup if match else None


def stands_alone(line: str) -> str | None:
    """The section that a line opens, if it is a header with no colon, or a doctor's name and nothing else."""
    if len(line) > LONGEST_HEADER:
        return None
    if _NAME_ALONE.fullmatch(line):
        return "signature"
    name = None if ":" in line else section_name(line)
    if line.endswith(".") and not (line.isupper() and name in ("findings", "impression")):
        return None
    # "Prior study" or "views" is more likely the end of a wrapped sentence.
    is_everyday = name in ("identity", "technique", "comparison") and not _NEVER_PROSE.search(line)
    return None if is_everyday else name


def find_headers(line: str) -> list[Header]:
    """The headers in one unwrapped line, in order. A signature with no colon is a header that has no width."""
    if name := stands_alone(line):
        is_bare_name = name == "signature" and not section_name(line)
        return [Header(name, 0, 0 if is_bare_name else len(line))]
    headers = list(_before_separators(line))
    opening = _OPENING_HEADER.match(line)
    if opening and (name := section_name(opening[0])) and not (headers and headers[0].start < opening.end()):
        headers.insert(0, Header(name, 0, opening.end()))
    if (_MAY_SIGN.search(line.lower()) and (signed := _SIGNED_BY.search(line))) or (
        signed := _CLOSING_NAME.search(line)
    ):
        at = signed.start()
        if not any(header.start <= signed.end() and at < header.end for header in headers):
            return sorted([*headers, Header("signature", at, at)], key=lambda header: header.start)
    return headers


def _before_separators(line: str) -> Iterator[Header]:
    """Tell headers from prose such as "with these findings: ..." by where they stand and how they are written."""
    floor, in_lower_case = 0, False
    for separator in _SEPARATOR.finditer(line):
        end = separator.start()
        start = max(floor, end - LONGEST_HEADER - 1)
        start = max((stop.end() for stop in _LAST_CLAUSE.finditer(line, start, end)), default=start)
        name, has_colon = section_name(line[start:end]), separator[0] == ":"
        if name in ("identity", "technique") and _NUMBERED.search(line, start, end):  # "Study 2: worse"
            continue
        if name == "identity" and not has_colon:
            continue
        plain = _PLAIN_HEADER.search(line[start:end].rstrip()) if has_colon and not name else None
        if plain and (plain[0][0].isupper() or in_lower_case):
            name, start = section_name(plain[0]), start + plain.start()
        if name:
            floor, in_lower_case = separator.end(), line[start:end].islower()
            yield Header(name, start, floor)
