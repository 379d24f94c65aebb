"""The metrics of reports. To add one, write its file and list it here: every table and report follows this list."""

from collections.abc import Collection

from mrid.errors import MridError
from mrid.evaluation.bootstrap import Draws, Totals
from mrid.evaluation.metrics.change_f1 import CHANGE_F1
from mrid.evaluation.metrics.clinical_efficacy import CE, CE_RULES
from mrid.evaluation.metrics.meteor import METEOR
from mrid.evaluation.metrics.metric import COUNT, Metric, Score
from mrid.evaluation.metrics.radeval import RADEVAL
from mrid.evaluation.metrics.repetition import REPETITION
from mrid.evaluation.metrics.sides import SIDES
from mrid.evaluation.metrics.wording import BLEU, ROUGE_L, TEM, TEMPORAL_F1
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
    RADEVAL,
]
OUR_SCORES = {key: score for metric in METRICS for key, score in metric.scores.items()}  # without any plugin's
# What stands beside the metrics' names in a file, by that file.
RESERVED = {
    "statistics.parquet": f"{COUNT} group id patient_id truth",
    "the table of --per-study": "study_id patient_id system reference prediction",
    "the JSON of mrid score": "baseline systems metrics cohort left_out differences change_confusion distinct "
    "protocol subgroups",
    "evaluation.json": "lrrg rrg findings progression sentences constant wrong_prior same_image swapped "
    "true_prior_stable same_image_stable swapped_flipped",
}


def name_problem(name: str, owner: Metric) -> str | None:
    """Why this cannot be the key of `owner` or of one of its scores, if it cannot."""
    if not name.isidentifier():
        return "it is not made of letters, digits and _"
    for metric in METRICS:
        if metric is not owner and name in (metric.key, *metric.scores):
            return f"the metric {metric.key} has it"
    return next((f"it has a meaning in {file}" for file, names in RESERVED.items() if name in names.split()), None)


def all_scores() -> dict[str, Score]:
    return {key: score for metric in METRICS for key, score in metric.scores.items()}


def headline_keys(available: Collection[str], *others: str) -> list[str]:
    return [key for key, score in all_scores().items() if (score.headline or key in others) and key in available]


def report_draws(totals: Totals, observations: Observations = CHEST.observations) -> Draws:
    """The scores of every metric whose statistics are in `totals`. Each sees a copy of its own, and of the count."""
    found: Draws = {}
    for metric in METRICS:
        if own := [name for name in totals if name.partition(".")[0] == metric.key]:
            draws = metric.draws({name: totals[name].copy() for name in (COUNT, *own)}, observations)
            for key in draws.keys() - metric.scores:
                if problem := "another metric has it" if key in found else name_problem(key.partition(".")[0], metric):
                    raise MridError(f"The metric {metric.key} cannot call a score '{key}': {problem}.")
            found |= draws
    return found
