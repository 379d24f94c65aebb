import pytest

from mrid.evaluation.metrics.repetition import repeats_a_sentence


@pytest.mark.parametrize(
    ("report", "repeats"),
    [
        ("no effusion . mild edema . no effusion .", True),
        ("No effusion. NO  EFFUSION", True),
        ("1. Mild edema. 2. Mild edema.", True),
        ("No effusion. No pleural effusion.", False),
        ("", False),
    ],
)
def test_a_repeated_sentence_is_seen_however_it_is_written(report, repeats):
    assert repeats_a_sentence(report) is repeats
