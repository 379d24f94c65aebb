"""What became of each file and row that was not simply used. The counts may be shown; the entries name patients."""

import os
from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path

import pandas as pd


class Fate(StrEnum):
    FILE_LEFT_OUT = "file left out"
    FILM_NOTED = "film listed"
    NO_REPORT = "film listed with no report"
    ROW_LEFT_OUT = "row left out"
    ROW_NOTED = "row used"


HEADINGS = {
    Fate.FILE_LEFT_OUT: "Files left out",
    Fate.FILM_NOTED: "Films listed, with a remark",
    Fate.NO_REPORT: "Films listed with no report, which can still be priors",
    Fate.ROW_LEFT_OUT: "Rows of the sheet left out",
    Fate.ROW_NOTED: "Rows of the sheet used, with a remark",
}


class Ledger:
    """A reason is a fixed phrase, which quotes no tag, cell or name."""

    def __init__(self) -> None:
        self._entries: list[tuple[Fate, str, str, int | str, str]] = []

    def file(self, outcome: Fate, reason: str, path: Path, accession: str = "") -> None:
        self._entries.append((outcome, reason, os.fsencode(path).decode(errors="backslashreplace"), "", accession))

    def rows(self, outcome: Fate, reason: str, numbers: Iterable[int], accession: str) -> None:
        self._entries += [(outcome, reason, "", number, accession) for number in numbers]

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(sorted(self._entries), columns=["outcome", "reason", "file", "row", "accession"])

    def summary(self) -> list[str]:
        lines = []
        for outcome, heading in HEADINGS.items():
            if counts := Counter(reason for kind, reason, *_ in self._entries if kind == outcome):
                lines += [f"{heading}:", *(f"{count:>9,}  {reason}" for reason, count in counts.most_common())]
        return lines
