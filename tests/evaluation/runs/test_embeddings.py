import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from mrid.evaluation.bootstrap import Bootstrap
from mrid.evaluation.runs.embeddings import cross_validated_answers, score_similarity


def test_roc_auc_equals_scikit_learn_with_ties_and_by_subset():
    paraphrase = np.arange(80) % 2 == 0
    similarity = (np.random.default_rng(0).normal(size=80) + 2 * paraphrase).round()
    rows = pd.DataFrame(
        {
            "category": np.where(paraphrase, "paraphrase", "contradiction"),
            "subset": ["RadGraph"] * 30 + ["Swaps"] * 50,
            "similarity": similarity,
        }
    )
    scored = score_similarity(rows, Bootstrap(50))
    for name, part in {"all": slice(80), "RadGraph": slice(30), "Swaps": slice(30, 80)}.items():
        expected = roc_auc_score(paraphrase[part], similarity[part])
        assert scored[name]["metrics"]["roc_auc"]["value"] == pytest.approx(expected)


def test_a_pair_has_no_say_in_its_own_threshold():
    # Fitted on everything, a threshold of 0.15 would get all ten right.
    similarity = np.array([0.1] * 5 + [0.2] + [0.9] * 4)
    answers = cross_validated_answers(similarity, similarity > 0.15, seed=0)
    assert answers.tolist() == [False] * 6 + [True] * 4
