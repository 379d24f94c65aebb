"""What a run's embeddings are good for: finding a study's report, and MS-CXR-T's sentence task."""

from typing import Any

import numpy as np
import pandas as pd

from mrid.evaluation.bootstrap import Bootstrap, estimates, ratio

FOLDS = 10


def score_retrieval(rows: pd.DataFrame, bootstrap: Bootstrap) -> dict[str, Any]:
    if rows.empty:
        return {}
    patients = rows["patient_id"].tolist()
    draws = {
        key: bootstrap.share(rows[[column]].assign(size=1).to_numpy(float), patients)
        for key, column in (("recall_at_10", "recalled"), ("guess", "guess"))
    }
    cohort = {"count": len(rows), "patients": len(set(patients)), "reports": rows["report"].nunique()}
    return {"cohort": cohort, "metrics": estimates(draws | {"gain": draws["recall_at_10"] - draws["guess"]})}


def score_similarity(rows: pd.DataFrame, bootstrap: Bootstrap) -> dict[str, Any]:
    """Does cosine similarity tell a paraphrase from a contradiction? Intervals resample sentence pairs."""
    subsets = {"all": rows, **{str(name): part for name, part in rows.groupby("subset") if name}}
    scored = {}
    for name, part in subsets.items():
        similarity, paraphrase = part["similarity"].to_numpy(float), (part["category"] == "paraphrase").to_numpy()
        if paraphrase.all() or not paraphrase.any():
            continue
        weights = np.vstack(list(bootstrap.weights(len(part))))
        correct = cross_validated_answers(similarity, paraphrase, bootstrap.seed) == paraphrase
        draws = {"accuracy": weights @ correct / len(part), "roc_auc": _roc_auc(similarity, paraphrase, weights)}
        scored[name] = {"pairs": len(part), "metrics": estimates(draws)}
    return scored


def cross_validated_answers(similarity: np.ndarray, paraphrase: np.ndarray, seed: int) -> np.ndarray:
    """Whether each pair is called a paraphrase, by the threshold that is best on the other folds."""
    fold = np.random.default_rng(seed).permutation(len(similarity)) % FOLDS
    answers = np.zeros(len(similarity), dtype=bool)
    for held_out in (fold == index for index in np.unique(fold)):
        values = np.unique(similarity[~held_out])
        thresholds = np.concatenate([[-np.inf], (values[1:] + values[:-1]) / 2, [np.inf]])
        right = (similarity[~held_out] > thresholds[:, None]) == paraphrase[~held_out]
        answers[held_out] = similarity[held_out] > thresholds[right.sum(axis=1).argmax()]
    return answers


def _roc_auc(similarity: np.ndarray, paraphrase: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The chance that a paraphrase outranks a contradiction, for all draws at once."""
    wins = (np.sign(similarity[paraphrase, None] - similarity[~paraphrase]) + 1) / 2
    positive, negative = weights[:, paraphrase], weights[:, ~paraphrase]
    return ratio((positive @ wins * negative).sum(axis=1), positive.sum(axis=1) * negative.sum(axis=1))
