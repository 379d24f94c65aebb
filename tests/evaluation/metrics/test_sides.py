import pytest

from mrid.evaluation.bootstrap import estimates
from mrid.evaluation.metrics import report_draws


def scores(scorer, reference, prediction):
    statistics = scorer.measure({"": [(reference, prediction)]})[""]
    return {key: estimate["value"] for key, estimate in estimates(report_draws(statistics)).items()}


@pytest.mark.parametrize(
    ("reference", "prediction", "expected"),
    [
        ("Increased left effusion.", "Increased left effusion.", (1, 1, 1)),
        ("Increased left effusion.", "Increased right effusion.", (0, 0, 0)),
        ("Increased left effusion.", "Increased effusion.", (0, 0, 0)),
        ("Increased left effusion.", "Increased bilateral effusions.", (0, 0, 0)),
        ("Increased left effusion.", "Decreased left effusion.", (1, 0, 1)),
        ("Increased effusion.", "Increased right effusion.", (1, 1, None)),
        ("Increased bilateral effusions.", "Increased left effusion. Increased right effusion.", (1, 1, 1)),
        ("Left effusion. Right pneumothorax.", "Left effusion. Left pneumothorax.", (0.5, None, 0.5)),
        (
            "The left effusion has increased. The right effusion has decreased.",
            "The right effusion has increased. The left effusion has decreased.",
            (1, 0, 1),
        ),
    ],
)
def test_a_finding_or_change_on_the_wrong_side_is_wrong(scorer, reference, prediction, expected):
    scored = scores(scorer, reference, prediction)
    assert tuple(map(scored.get, ("sided_f1", "sided_change_f1", "side_accuracy"))) == expected
    assert scored["ce_rules.f1"] == 1
