"""A seeded sample of studies for the private report, with each stated change marked correct or wrong."""

from typing import Any

import pandas as pd

from mrid.evaluation.metrics.change_f1 import Stated
from mrid.evaluation.scorer import Scorer
from mrid.text.sentences import split_sentences
from mrid.text.vocabulary import OPPOSITE

CASES_FILE = "cases.json"
CASES_SHOWN = 16
# A sentence takes the worst verdict among its changes. "Right" would read as a side.
VERDICTS = ("reversed", "wrong", "missed", "correct")


def choose_cases(studies: pd.DataFrame, scorer: Scorer, seed: int) -> list[dict[str, Any]]:
    """Cases are drawn at random, never picked by score, so that they are a fair sample."""
    cases = []
    for study in studies.sample(min(CASES_SHOWN, len(studies)), random_state=seed).to_dict("records"):
        true, predicted = scorer.changes([study["reference"], study["prediction"]])
        has_prior = pd.notna(study["prior_image_id"])
        reference_verdicts = {change: "correct" if change in predicted else "missed" for change in true}
        prediction_verdicts = {change: _verdict(change, true, predicted) for change in predicted}
        cases.append(
            {
                "study_id": study["study_id"],
                "image_id": study["image_id"],
                "prior_image_id": study["prior_image_id"] if has_prior else None,
                "gap_days": float(study["gap_days"]) if has_prior else None,
                "truncated": bool(study.get("truncated")),
                "reference": _marked(study["reference"], reference_verdicts, scorer),
                "prediction": _marked(study["prediction"], prediction_verdicts, scorer),
            }
        )
    return cases


def _verdict(change: tuple[str, str], true: Stated, predicted: Stated) -> str:
    if change in true:
        return "correct"
    finding, direction = change
    return "reversed" if (finding, OPPOSITE[direction]) in true - predicted else "wrong"


def _marked(report: str, verdicts: dict[tuple[str, str], str], scorer: Scorer) -> dict[str, Any]:
    sentences = split_sentences(report)
    worst = [
        min((verdicts[change] for change in changes if change in verdicts), key=VERDICTS.index, default=None)
        for changes in scorer.changes(sentences)
    ]
    return {
        "sentences": list(zip(sentences, worst, strict=True)),
        "changes": [(*change, verdict) for change, verdict in sorted(verdicts.items())],
    }
