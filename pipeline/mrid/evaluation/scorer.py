"""Measures reports against references: the per-report statistics of every metric."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any, Self

import numpy as np

from mrid.evaluation.bootstrap import Estimate, Statistics
from mrid.evaluation.cleaning import clean
from mrid.evaluation.labelers import Labelers, load_chexbert
from mrid.evaluation.metrics import METRICS, headline_keys
from mrid.evaluation.metrics.change_f1 import Stated, stated_changes
from mrid.evaluation.metrics.metric import COUNT, LeftOutError, Pair, ReportPairs
from mrid.params.schema import EvaluateParams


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
                    statistics |= started.get(metric.key, partial(metric.statistics, pairs))()
                except LeftOutError as reason:
                    # Under the name that users know it by: `change_f1`, or `ce` for `ce.precision`.
                    self.left_out[next(iter(metric.scores)).partition(".")[0]] = str(reason)
        return statistics


def headline(metrics: Mapping[str, Estimate]) -> dict[str, Any]:
    """The headline values, with `ce.f1` nested as `ce`, `f1`."""
    values: dict[str, Any] = {}
    for name in headline_keys(metrics):
        group, _, measure = name.rpartition(".")
        (values.setdefault(group, {}) if group else values)[measure] = metrics[name]["value"]
    return values


def distinct_share(reports: Iterable[str]) -> float:
    cleaned = [clean(report) for report in reports]
    return round(len(set(cleaned)) / len(cleaned), 6)
