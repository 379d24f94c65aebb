"""RadGraph, RadCliQ, GREEN and BERTScore, computed by RadEval on this machine."""

import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from importlib.metadata import version
from importlib.util import find_spec

import numpy as np

from mrid.errors import MridError
from mrid.evaluation.bootstrap import Draws, Statistics, Totals
from mrid.evaluation.metrics.metric import COUNT, Metric, Score

# RadEval's other metrics are not offered, since some of them send the reports to a hosted language model.
MODELS = {
    "radgraph": "radgraph-xl",
    "radcliq": "RadCliQ-v1, from radgraph, CheXbert and distilroberta-base",
    "green": "StanfordAIMI/GREEN-radllama2-7b",
    "bertscore": "distilbert-base-uncased, layer 5, rescaled",
}
RADCLIQ, INVERSE_RADCLIQ = "radcliq", "inverse_radcliq"
# RadEval's `radcliq_v1` is a raw score for a report, but one over their mean for a set. So neither takes that key.
OUR_KEYS = {"radcliq_v1": RADCLIQ}
SCORES = {
    "radgraph_simple": Score("RadGraph F1 (simple)", "Shared clinical entities."),
    "radgraph_partial": Score("RadGraph F1 (partial)", "Shared entities, and whether each has a relation.", True),
    "radgraph_complete": Score("RadGraph F1 (complete)", "Shared entities and relations."),
    RADCLIQ: Score("RadCliQ-v1 (lower is better)", "A composite of four scores.", True, lower_is_better=True),
    INVERSE_RADCLIQ: Score("1/RadCliQ-v1", "One over the mean RadCliQ.", True, "the mean RadCliQ may be 0 or less"),
    "green": Score("GREEN", "Matched findings against significant errors, as a language model counts them.", True),
    "bertscore": Score("BERTScore", "Wording: how alike the words' embeddings are.", True),
}
PREFIX = "radeval."


def choose_metrics(asked: Sequence[str]) -> list[str]:
    names = list(dict.fromkeys(" ".join(asked).lower().replace(",", " ").split()))
    if unknown := [name for name in names if name not in MODELS]:
        raise MridError(
            f"--radeval takes {', '.join(MODELS)}, which run on this machine, and not {unknown[0]}. "
            "Metrics that send reports to another host are never run."
        )
    if names and not find_spec("radeval"):
        raise MridError(
            "These metrics need RadEval. Install mrid's extra; in a checkout: pip install -e '.[radeval]'. "
            "On Python 3.11, follow that with: pip install --no-deps radeval==2.2.1"
        )
    return names


class RadEvalScorer:
    """Measures each system against the same references, with repeated pairs kept: RadCliQ depends on them."""

    def __init__(self, names: Sequence[str], references: Sequence[str]) -> None:
        # One list throughout: RadCliQ weights words by their rarity in it, and keeps those weights by its identity.
        self._references = list(references)
        try:
            with _quietly():
                import radeval

                # In 2.2.1, its RadGraph still imports the package by an earlier name, and fails.
                sys.modules.setdefault("RadEval", radeval)
                self._evaluator = radeval.RadEval(list(names), per_sample=True, show_progress=sys.stderr.isatty())
        except Exception as error:  # It raises a bare Exception when a download fails.
            raise MridError(
                f"RadEval could not load {', '.join(names)}: {' '.join(str(error).split())[:300].rstrip('.')}. "
                "Check that the extra is installed, and that Hugging Face can be reached or has been cached."
            ) from error
        self.description = f"RadEval {version('radeval')}; " + "; ".join(f"{name}: {MODELS[name]}" for name in names)

    def measure(self, predictions: Sequence[str]) -> Statistics:
        try:
            with _quietly():
                scored = self._evaluator(refs=self._references, hyps=list(predictions))
        except Exception as error:  # Its message may quote a report.
            raise MridError(
                f"RadEval stopped with {type(error).__name__} as it scored. Try one --radeval metric at a time, "
                "which also needs less memory."
            ) from None
        statistics = {}
        for key, scores in scored.items():
            values = np.array(scores, dtype=float)
            if values.shape != (len(predictions),) or not np.isfinite(values).all():
                raise MridError(f"RadEval did not give each report one {key} score. Leave that metric out.")
            statistics[PREFIX + OUR_KEYS.get(key, key)] = values[:, None]
        return statistics


@contextmanager
def _quietly() -> Iterator[None]:
    """RadEval prints where our JSON goes, and turns off every warning of the process."""
    with redirect_stdout(sys.stderr), warnings.catch_warnings():
        yield


def _draws(totals: Totals) -> Draws:
    """The mean of each score. RadCliQ can be negative, and across 0 its inverse has no order and no interval."""
    draws = {key: (totals[PREFIX + key] / totals[COUNT])[:, 0] for key in SCORES if PREFIX + key in totals}
    if (mean := draws.get(RADCLIQ)) is not None:
        draws[INVERSE_RADCLIQ] = 1 / mean if (mean > 0).all() else np.full_like(mean, np.nan)
    return draws


# Its statistics come from a `RadEvalScorer`, which only `mrid score --radeval` makes.
RADEVAL = Metric("radeval", SCORES, statistics=lambda _: {}, draws=lambda totals, _: _draws(totals))
