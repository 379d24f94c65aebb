"""What a metric of reports is.

A metric counts something in each report, and computes its scores from the sums of those counts. That gives it
intervals, paired differences, subgroups and per-study values with no more code.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from mrid.evaluation.bootstrap import Draws, Statistics, Totals
from mrid.evaluation.labelers import Labelers
from mrid.text.labels import ReportLabels
from mrid.text.language import language_problem
from mrid.text.vocabulary import Observations

Pair = tuple[str, str]  # reference, prediction
COUNT = "count"  # the totals always hold the number of reports under this key
LIST_MARKS = [f"{before} {number}. " for before in (".", "") for number in "2345"]
PUNCTUATION = str.maketrans("", "", "\"/\\'!%&()*+,.:;<=>?@[]^_{}")


class LeftOutError(Exception):
    """Raised by `Metric.statistics` when the metric cannot be computed. The message is the reason that users read."""


@dataclass(frozen=True)
class ReportPairs:
    """The reports to score, and what several metrics need of them, worked out once."""

    texts: Sequence[Pair]
    labelers: Labelers
    _language_problems: dict[Path | None, str | None] = field(default_factory=dict, init=False)

    @cached_property
    def cleaned(self) -> list[Pair]:
        """As R2Gen cleans them."""
        cleaned = {report: clean(report) for report in set(self.reports)}
        return [(cleaned[reference], cleaned[prediction]) for reference, prediction in self.texts]

    @cached_property
    def labels(self) -> list[tuple[ReportLabels, ReportLabels]]:
        """By the rule labeler."""
        self.require_language(self.labelers.lexicon)
        labels = self.labelers.labels(self.reports)
        return list(zip(labels[::2], labels[1::2], strict=True))

    def require_language(self, lexicon: Path | None = None) -> None:
        """Leave the metric out unless the reports are in English, or in the language of `lexicon`."""
        if lexicon not in self._language_problems:
            true, written = zip(*self.texts, strict=True)
            problem = language_problem(true, lexicon) or language_problem(written, lexicon, generated=True)
            self._language_problems[lexicon] = problem
        if problem := self._language_problems[lexicon]:
            raise LeftOutError(problem)

    @property
    def reports(self) -> list[str]:
        """Each reference, followed by its prediction."""
        return [report for pair in self.texts for report in pair]


@dataclass(frozen=True)
class Score:
    """One figure that people read. A `headline` score has a column in the tables that compare systems."""

    name: str
    meaning: str
    headline: bool = False
    undefined_because: str | None = None
    lower_is_better: bool = False


@dataclass(frozen=True)
class Metric:
    """
    :param key: names its statistics, which must be called `key` or `key.anything`. A key or a score's key is refused
        if another metric has it, or if it has a meaning in mrid's files.
    :param scores: the scores to show, by their keys in `draws`. Any other draws appear only in the JSON.
    :param statistics: counts [reports, width] by name. It returns none where the metric does not apply.
    :param draws: each score [draws], from the sums [draws, width] of those counts and of `COUNT`. NaN is undefined.
    :param background: it mostly waits for another program, so it runs beside the other metrics.
    """

    key: str
    scores: Mapping[str, Score]
    statistics: Callable[[ReportPairs], Statistics]
    draws: Callable[[Totals, Observations], Draws]
    background: bool = False

    @classmethod
    def mean(cls, key: str, score: Score, values: Callable[[ReportPairs], Sequence[float]]) -> Self:
        """The mean of one value for each report."""
        return cls(
            key,
            {key: score},
            statistics=lambda pairs: {key: np.array(values(pairs), dtype=float)[:, None]},
            draws=lambda totals, _: {key: (totals[key] / totals[COUNT])[:, 0]},
        )


def clean(report: str) -> str:
    """Clean as R2Gen does, quirks included ("3.5 cm" becomes "35 cm"), so that scores compare with published ones.

    The result is one line with single spaces and without METEOR's field separator.
    """
    text = re.sub(r"\.+", ".", re.sub(r"\s+", " ", report)).replace("1. ", "")
    for mark in LIST_MARKS:
        text = text.replace(mark, ". ")
    sentences = [sentence.translate(PUNCTUATION) for sentence in text.strip().lower().split(". ")]
    return " ".join((" . ".join(sentences) + " .").replace("|||", "").split())
