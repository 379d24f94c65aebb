"""The words that may name a finding, by class. The rules refuse a finding with any other word in its name."""

import re
from functools import lru_cache

from mrid.reversal.clauses import SIZE
from mrid.reversal.cues import CACHED_CLAUSES, words

# Never normal, so "increased effusion" can only mean more than before.
DISEASE = words(
    r"effusions?|o?edema|\w*thora(?:x|ces)(?<!hemithorax)(?<!hemithoraces)(?<!\bthorax)|pneumo(?:nias?|nitis|\w+um)"
    r"|bronchopneumonia|consolidations?|(?:atel|dystel)ectas[ie]s"
    r"|infiltrat(?:es?|ions?)|nodules?|mass(?:es)?|lesions?|disease"
    r"|congestion|cardiomegaly|fractures?|collapse|fluid|emphysema|collections?|cavit(?:y|ies|ation)|\w*adenopathy"
    r"|infection|aspiration|failure|overload|CHF|fibrosis|scar(?:s|ring)?|hernia|shift|h(?:a?)emorrhage|ha?ematoma"
    r"|metastas[ie]s|ARDS|abscess(?:es)?|empyema|contusions?|tumou?rs?|neoplasm|malignancy"
    r"|carcinoma|granulomas?|bullae?"
    r"|cysts?|pneumatoceles?|bronchiectasis|aneurysm|goiter|hypertension|ileus|tuberculosis|sarcoidosis|spondylosis"
    r"|cancer|lymphoma|inflammation|bronch(?:iol)?itis|obstruction|plaques?|white-?out|COPD|COVID(?:-?19)?"
)
# These can be "increased" on a single film.
_APPEARANCE = (
    r"opacit(?:y|ies)|opacifications?|densit(?:y|ies)|nodularity|thickening|air|gas|shadow(?:s|ing)?|haz(?:e|iness)"
    r"|blunting|elevation|widening|enlargement|prominence|engorgement|fullness|process|abnormalit(?:y|ies)|changes?"
    r"|disten[st]ion|dilat(?:at)?ion|deformit(?:y|ies)|wedging|loss|markings|lucenc(?:y|ies)|tortuosity|cuffing"
    r"|reticulations?|attenuation|involvement|\w*scoliosis|kyphosis|calcifications?|deviation|crowding|obscuration"
    r"|indistinctness|redistribution|cephalization|plethora|hyp(?:er|o)(?:inflation|expansion)|GGOs?|ectasia"
    r"|flattening|displacement|irregularity|eventration|osteophytes?|callus|sclerosis|loculations?|streaks|stranding"
    r"|condensations?|exudat(?:es?|ions?)"
)
ABNORMALITY = words(f"{DISEASE.pattern}|{_APPEARANCE}")
DEVICE = words(r"tubes?|lines?|catheters?|PICC|pacemaker|pacer|drains?|stents?|devices?|port|ICD|AICD|leads?|wires?")

_QUANTITY = (
    r"size|extent|severity|degree|amount|number|volumes?|caliber|width|diameter|height|conspicuity|areas?|regions?"
    r"|foc(?:us|i)|patch(?:es)?|bands?|pattern|components?|appearances?|findings|signs|aeration|inflation|expansion"
    r"|inspiration|ventilation|vascularity|transparency"
)
_ANATOMY = (
    r"(?:mid)?lungs?|lobes?|bases?|apex|apices|(?:mid)?zones?|fields?|lingula|segments?|(?:hemi)?thora(?:x|ces)|chest"
    r"|walls?|heart|silhouette|contours?|mediastinum|hil(?:um|a|us)|(?:hemi)?diaphragms?|angles?|sulc(?:us|i)|fissures?"
    r"|pleura|parenchyma|interstitium|vasculature|vessels|arter(?:y|ies)|veins?|aorta|trachea|nodes?|ribs?|spine"
    r"|vertebrae?|bod(?:y|ies)|clavicle|humerus|neck|axilla|abdomen|stomach|bowel|colon|tissues?"
    r"|spaces?|sides?|aspects?"
    r"|portions?|parts?|half|periphery|borders?|margins?|distribution|location|[RL][UML]L|[TL]\d\d?"
    r"|discs?|endplates?|junction|joints?|loops?|recess(?:es)?|quadrant|airways?|bones?|shoulder|lumen"
)
_MODIFIER = (
    r"right|left|both|upper|lower|mid|middle|\w+erior|sided|based|air-?space|ground|glass|soft|lymph|free|acute|chronic"
    r"|diffuse|patchy|streaky|hazy|fluffy|faint|vague|dense|coarse|fine|discrete|round(?:ed)?|oval|ill|well|poorly"
    r"|defined|shaped|wedge|plate|band|like|\w+like|confluent|coalescent|scattered|widespread|multiple|numerous|several"
    r"|innumerable|few|two|three|dominant|prominent|(?:un|non)?calcified|(?:multi)?loculated|layering|dependent|mixed"
    r"|spiculated|lobulated|localized|generalized|(?:non)?displaced|healed|healing|compression|tension|compressive"
    r"|consolidative|infiltrative|degenerative|congestive|(?:post)?obstructive|postoperative|passive|relaxation"
    r"|adjacent|associated|accompanying|underlying|superimposed|predominant(?:ly)?|primarily|mainly|dual|single"
    r"|bony|multilevel|(?:right|left)ward|enlarged|dilated|elevated|increased|diffusely|thin|thick|walled|strandy"
    r"|surrounding|indistinct|necrotizing|organizing|cavitating|subacute|lucent|opaque|overt|frank|widened"
    r"|imaging|x-?ray|CXR|exudative|multi|bi"
    r"|first|second|third|fourth|fifth|sixth|seventh|eighth|ninth|tenth|\d\d?(?:st|nd|rd|th)|IJ|NG|ET|\w*cardiac|\w+oid"
    # Anatomy's adjectives are too many to list. The exceptions speak of time, doubt or another finding.
    r"|(?!(?:norm|clinic|technic|initi|fin|origin|parti|tot|subtot|equivoc|potenti|artifactu|usu|interv|remov|gradu"
    r"|identic|equ|position|addition|reve|differenti|medic)al$|history$|(?:simil|cle|ne|appe|ye)ar$"
    r"|(?:previ|suspici|obvi)ous$|secondary$)"
    r"\w{2,}(?:al|ar|ic|ous|ary|tory)"
)
_CLASSES = {
    "a": r"the|an?|some",
    "c": r"and|or|,",
    "p": r"(?:especially|particularly|predominantly|mainly|mostly) (?:in|at|on)"
    r"|of|in|at|on|within|along|over|overlying|involving|affecting|throughout|near|around|under|beneath|below|above"
    r"|behind|across|(?:projecting|projected) over|(?:located|centered) in|(?:adjacent|lateral|medial) to",
    "b": r"(?:bilateral|lateral|medial|\w+erior|peripheral|central)ly|with (?:an )?air bronchograms?",
    "s": rf"(?:(?:very|relatively|moderately) )?(?:{SIZE})(?:[- ](?:(?:to|and)[- ])?(?:{SIZE}))?(?:[- ]sized?)?"
    r"|(?:(?:approximately|about) )?\d+(?:\.\d+)?(?: ?x ?\d+(?:\.\d+)?)*[- ]?[cm]m(?: diameter)?",
    "x": r"x{4}",
    "d": DEVICE.pattern,
    "f": ABNORMALITY.pattern,
    "q": _QUANTITY,
    "o": _ANATOMY,
    "m": _MODIFIER,
}
"""article, conjunction, preposition, adverb of place, size, hidden word, device, finding, quantity, organ, modifier"""

_WORD = {letter: re.compile(pattern, re.IGNORECASE) for letter, pattern in _CLASSES.items()}
_TOKEN = re.compile(rf"(?:{_CLASSES['s']}|{_CLASSES['p']}|{_CLASSES['b']})(?![^\s,])|,|[^\s,]+", re.IGNORECASE)


def tag(text: str) -> tuple[list[str], str]:
    """The words of `text`, and a letter for the class of each: "?" for an unknown one."""
    tokens = _TOKEN.findall(text)
    return tokens, "".join(map(_class_of, tokens))


@lru_cache(CACHED_CLAUSES)
def _class_of(token: str) -> str:
    if letter := next((letter for letter, word in _WORD.items() if word.fullmatch(token)), None):
        return letter
    # "Left-sided" and "nodule/mass" take the class of their last part.
    parts = re.split("[-/]", token)
    letters = "".join(map(_class_of, parts)) if len(parts) > 1 else "?"
    return letters[-1] if set(letters) <= set("fqom") else "?"
