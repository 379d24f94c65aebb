"""Measures reports against references: the per-report statistics of every metric, and how they were made."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any, Self

import numpy as np

from mrid.errors import MridError
from mrid.evaluation.bootstrap import Bootstrap, Estimate, Statistics
from mrid.evaluation.labelers import Labelers, load_chexbert
from mrid.evaluation.metrics import METRICS, headline_keys
from mrid.evaluation.metrics.change_f1 import Stated, stated_changes
from mrid.evaluation.metrics.metric import COUNT, LeftOutError, Metric, Pair, ReportPairs, clean
from mrid.params.schema import EvaluateParams

OUR_SECTIONS = "findings and impression, whole"


class Scorer:
    """`left_out` gives the reason for each metric that is turned off or could not be computed, by its key."""

    def __init__(self, labelers: Labelers, meteor: bool = False) -> None:
        self.labelers, self.observations = labelers, labelers.observations
        self.left_out = {} if meteor else {"meteor": "METEOR is turned off"}

    @classmethod
    def from_params(
        cls, params: EvaluateParams, device: str = "auto", root: Path = Path(), lexicon: Path | None = None
    ) -> Self:
        return cls(Labelers(load_chexbert(params, device, root), lexicon), params.meteor)

    def protocol(self, bootstrap: Bootstrap, unit: str = "patients") -> dict[str, str]:
        """What the numbers mean. This is stored beside them, since scores compare only under one protocol."""
        classes, resamples = len(self.observations.clinical), f"{bootstrap.resamples} resamples, seed {bootstrap.seed}"
        return {
            "cleaning": "R2Gen's, for BLEU, METEOR, ROUGE-L and TEM; references are neither cut nor given <unk>",
            "text_metrics": "pycocoevalcap 1.2: corpus BLEU and METEOR 1.5, mean ROUGE-L",
            "finding_labeler": self.labelers.names["findings"],
            "change_labeler": self.labelers.names["changes"],
            "averaging": f"micro, {classes} classes, uncertain as positive, unless a metric's name says otherwise",
            "intervals": f"95% percentile bootstrap over {unit}, {resamples}",
        }

    def changes(self, reports: Sequence[str]) -> list[Stated]:
        return [stated_changes(labels) for labels in self.labelers.labels(reports)]

    def measure(self, systems: Mapping[str, Sequence[Pair]]) -> dict[str, Statistics]:
        """Per-report statistics of each system. Some metrics are slow to start, so pass all systems in one call."""
        pairs = list(dict.fromkeys(pair for system in systems.values() for pair in system))
        if not pairs:
            return {}
        statistics = self._measure_distinct(ReportPairs(pairs, self.labelers))
        row_of = {pair: row for row, pair in enumerate(pairs)}
        rows = {name: [row_of[pair] for pair in system] for name, system in systems.items()}
        return {name: {key: values[rows[name]] for key, values in statistics.items()} for name in systems}

    def _measure_distinct(self, pairs: ReportPairs) -> Statistics:
        metrics = [metric for metric in METRICS if metric.key not in self.left_out]
        statistics = {COUNT: np.ones((len(pairs.texts), 1))}
        # Unlike an executor's, a pool's threads are not waited for after an interrupt. They reserve memory even when
        # idle, which a cluster may limit, so only a metric that needs a pool gets one.
        with ExitStack() as pools:
            started = {
                metric.key: pools.enter_context(ThreadPool(1)).apply_async(metric.statistics, [pairs]).get
                for metric in metrics
                if metric.background
            }
            for metric in sorted(metrics, key=lambda metric: metric.background):
                try:
                    measured = started.get(metric.key, partial(metric.statistics, pairs))()
                    statistics |= _checked(metric, measured, len(pairs.texts))
                except LeftOutError as reason:
                    # Under the name that users know it by: `change_f1`, or `ce` for `ce.precision`.
                    self.left_out[next(iter(metric.scores), metric.key).partition(".")[0]] = str(reason)
        return statistics


def _checked(metric: Metric, statistics: Statistics, reports: int) -> Statistics:
    """All metrics' statistics share one table, so a stray name or shape would spoil another's."""
    for name, values in statistics.items():
        if name.partition(".")[0] != metric.key:
            raise MridError(f"The metric {metric.key} cannot call a statistic '{name}'. Call it '{metric.key}.{name}'.")
        if np.ndim(values) != 2 or len(values) != reports:
            raise MridError(f"The statistic '{name}' has the shape {np.shape(values)}, and not ({reports}, width).")
    return {name: np.asarray(values, dtype=float) for name, values in statistics.items()}


def headline(metrics: Mapping[str, Estimate], *others: str) -> dict[str, Any]:
    """The headline values and `others`, with `ce.f1` nested as `ce`, `f1`."""
    values: dict[str, Any] = {}
    for name in headline_keys(metrics, *others):
        group, _, measure = name.rpartition(".")
        (values.setdefault(group, {}) if group else values)[measure] = metrics[name]["value"]
    return values


def distinct_share(reports: Iterable[str]) -> float:
    cleaned = [clean(report) for report in reports]
    return round(len(set(cleaned)) / len(cleaned), 6)
