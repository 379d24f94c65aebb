import numpy as np
import pytest

from mrid.evaluation.metrics.wording import KEYWORDS, tem, tem_statistics, temporal_f1


def test_tem_pools_sets_of_keywords():
    pairs = [("new new edema . stable mass .", "new edema ."), ("similar changes .", "larger . worse . new .")]
    totals = np.sum([tem_statistics(*pair) for pair in pairs], axis=0, keepdims=True)
    assert len(KEYWORDS) == 44
    assert totals.tolist() == [[1, 4, 2]]
    assert tem(totals)["tem"] == pytest.approx([1 / 3])


@pytest.mark.parametrize(
    ("reference", "prediction", "score"),
    [
        ("Clear lungs.", "Normal.", 1),
        ("Clear lungs.", "New mass.", 0),
        ("NEW-onset edema; stable mass.", "(new)", 2 / 3),
        ("Renewed edema, stable.", "New edema.", 0),
        ("Stable.", "", 0),
    ],
)
def test_temporal_f1_is_libras(reference, prediction, score):
    assert temporal_f1(reference, prediction) == pytest.approx(score, abs=1e-8)
