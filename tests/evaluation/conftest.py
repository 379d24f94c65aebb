import pytest

from mrid.evaluation.labelers import Labelers
from mrid.evaluation.scorer import Scorer
from tests.evaluation.rules import shared_rules  # noqa: F401


@pytest.fixture(scope="session")
def scorer():
    return Scorer(Labelers())


@pytest.fixture(scope="session")
def awkward_pairs():
    """References and predictions, with everything that has been seen to hang or shift pycocoevalcap."""
    return [
        ("The left effusion has grown.\nNo pneumothorax.", "The left effusions are growing.\r\nNo pneumothorax."),
        ("Heart size\ris normal.", "Heart size is normal."),
        ("Mild edema ||| large effusion.", "Mild ||||| oedema ||| small effusion."),
        ("", "Lungs are clear."),
        ("A nodule of 3.5 cm in the right upper lobe.", ""),
        ("", ""),
        ("Größe unverändert,\u2028Ø 12 mm.\x0b\x85", "größe unverändert \x00 12 mm"),
        ("EVAL ||| 1 2 3", "SCORE ||| a big mass is seen as well as a tube"),
        ("1. A large mass is visible. 2. Also a tube.", "A big mass is seen, as well as a tube."),
    ]
