"""Reports in the phantom's wording, checked against what was drawn.

The rule labeler makes both the training labels and the scores, so it could hide its own errors. This reader shares
nothing with it: it looks for the words that `phantom/phrasing.py` writes.
"""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mrid.sources.phantom.course import DIRECTION_OF_EVENT, SIDES, Findings, compare
from mrid.sources.phantom.report import NAMES, SIZE_STATES, WORDS
from mrid.workspace import Workspace

Truth = tuple[Findings, Findings | None]  # a study's lesions, and its prior's if it has one

_NOUNS = {"worse": ("worsening",), "same": ("no change",), "better": ("improvement",), "resolved": ("resolution",)}
EVENT_WORDS = {
    event: "|".join(
        word for some in (*slots.values(), SIZE_STATES.get(event, ()), _NOUNS.get(event, ())) for word in some
    )
    for event, slots in WORDS.items()
}


class Statement(NamedTuple):
    present: bool
    side: str | None
    direction: str | None


def read_report(report: str) -> dict[str, Statement]:
    """Sentences that disagree about a finding's side or direction give it none."""
    said: dict[str, list[Statement]] = {}
    for sentence in report.lower().split("."):
        if re.search(r"\bno\b(?! change)", sentence):
            continue
        events = [event for event, words in EVENT_WORDS.items() if re.search(rf"\b(?:{words})\b", sentence)]
        side = _only(re.findall("left|right|bilateral", sentence))
        statement = Statement("resolved" not in events, side, _only([DIRECTION_OF_EVENT[event] for event in events]))
        for finding, names in NAMES.items():
            if any(name in sentence for name in names):
                said.setdefault(finding, []).append(statement)
    return {
        finding: Statement(
            any(one.present for one in all_), _only([one.side for one in all_]), _only([one.direction for one in all_])
        )
        for finding, all_ in said.items()
    }


def agreement(reports: Mapping[str, str], truth: Mapping[str, Truth]) -> dict[str, float]:
    """A direction or a side that a report leaves out counts as wrong. Edema has no side."""
    presence: Counter[tuple[bool, bool]] = Counter()
    directions: dict[str, list[bool]] = {}
    sides = []
    for study, report in reports.items():
        (now, before), said = truth[study], read_report(report)
        stated = {finding: said.get(finding, Statement(False, None, None)) for finding in NAMES}
        presence.update((finding in now, one.present) for finding, one in stated.items())
        sides += [stated[name].side == lesion.side for name, lesion in now.items() if len(SIDES[name]) > 1]
        for name, change in compare(before, now).items() if before is not None else ():
            directions.setdefault(change.direction, []).append(stated[name].direction == change.direction)
    found = presence[True, True]
    return {
        "reports": len(reports),
        "finding_precision": found / max(found + presence[False, True], 1),
        "finding_recall": found / (found + presence[True, False]),
        "direction_macro_accuracy": float(np.mean([np.mean(right) for right in directions.values()])),
        "side_accuracy": float(np.mean(sides)),
    }


def project_agreement(project: Path, truth: Mapping[str, Truth]) -> dict[str, float]:
    """Of a finished run's reports for studies with a prior. The references show that this reader can read them."""
    written = pd.read_parquet(project / Workspace.predictions).query("task == 'lrrg'").set_index("study_id")
    ceiling = agreement(written["reference"].to_dict(), truth)
    return agreement(written["prediction"].to_dict(), truth) | {"references_lowest": min(ceiling.values())}


def _only(values: list) -> str | None:
    distinct = set(values) - {None}
    return distinct.pop() if len(distinct) == 1 else None
