"""The metrics of reports. To add one, write its file and list it here: every table and report follows this list."""

from collections.abc import Collection

from mrid.evaluation.bootstrap import Draws, Totals
from mrid.evaluation.metrics.bleu import BLEU
from mrid.evaluation.metrics.change_f1 import CHANGE_F1
from mrid.evaluation.metrics.clinical_efficacy import CE, CE_RULES
from mrid.evaluation.metrics.meteor import METEOR
from mrid.evaluation.metrics.metric import Metric, Score
from mrid.evaluation.metrics.repetition import REPETITION
from mrid.evaluation.metrics.rouge_l import ROUGE_L
from mrid.evaluation.metrics.sides import SIDES
from mrid.evaluation.metrics.temporal_keywords import TEM, TEMPORAL_F1
from mrid.text.vocabulary import CHEST, Observations

METRICS: list[Metric] = [
    BLEU,
    METEOR,
    ROUGE_L,
    CHANGE_F1,
    TEM,
    TEMPORAL_F1,
    CE,
    CE_RULES,
    SIDES,
    REPETITION,
]


def all_scores() -> dict[str, Score]:
    return {key: score for metric in METRICS for key, score in metric.scores.items()}


def headline_keys(available: Collection[str]) -> list[str]:
    return [key for key, score in all_scores().items() if score.headline and key in available]


def report_draws(totals: Totals, observations: Observations = CHEST.observations) -> Draws:
    """The scores of every metric whose statistics are in `totals`."""
    return {key: draws for metric in _measured(totals) for key, draws in metric.draws(totals, observations).items()}


def undefined(statistics: Collection[str], defined: Collection[str]) -> dict[str, str]:
    """The scores that were measured and have no value on this cohort, each with its reason."""
    return {
        key: score.undefined_because
        for metric in _measured(statistics)
        for key, score in metric.scores.items()
        if score.undefined_because and key not in defined
    }


def _measured(statistics: Collection[str]) -> list[Metric]:
    keys = {name.partition(".")[0] for name in statistics}
    return [metric for metric in METRICS if metric.key in keys]
