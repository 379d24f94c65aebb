"""The rule labeler: findings, and how each has changed, from a report's words."""

import re
from collections.abc import Iterable

from mrid.text.labels import NEGATIVE, POSITIVE, Change, ReportLabels
from mrid.text.sentences import split_sentences
from mrid.text.vocabulary import CHANGE_TERM, CHANGE_TERMS

_FINDINGS = {
    "cardiomegaly": "cardiomegaly",
    "lung_opacity": "opacit",
    "edema": "edema",
    "consolidation": "consolidat",
    "pneumonia": "pneumonia",
    "atelectasis": "atelecta",
    "pneumothorax": "pneumothora",
    "pleural_effusion": "effusion",
    "fracture": "fracture",
}
_DIRECTION = {term: direction for direction, terms in CHANGE_TERMS.items() for term in terms}


class RuleLabeler:
    name = "rules"

    def label(self, text: str) -> ReportLabels:
        findings, changes = {}, []
        for sentence in split_sentences(text.lower()):
            cue, side = CHANGE_TERM.search(sentence), re.search("left|right|bilateral", sentence)
            denied = re.search(r"\b(?:no(?! change)|without)\b", sentence)
            for finding in (finding for finding, stem in _FINDINGS.items() if stem in sentence):
                findings[finding] = NEGATIVE if denied else POSITIVE
                if cue and not denied:
                    changes.append(Change(finding, side[0] if side else None, _DIRECTION[cue[0]]))
        return ReportLabels(findings, tuple(dict.fromkeys(changes)))

    def label_many(self, texts: Iterable[str]) -> list[ReportLabels]:
        return [self.label(text) for text in texts]
