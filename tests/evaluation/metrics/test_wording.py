import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.rouge.rouge import Rouge

from mrid.evaluation.metrics.metric import clean
from mrid.evaluation.metrics.wording import bleu, bleu_statistics, rouge_l


@pytest.mark.parametrize(
    ("report", "cleaned"),
    [
        ("Tip is 3.5 cm\n above the carina.", "tip is 35 cm above the carina ."),
        ("No PTX/effusion.  Left-sided line...", "no ptxeffusion . left-sided line ."),
        ("At T11. Size is normal.", "at t1size is normal ."),
        ("1. Edema. 2. Effusion 3. Mass.", "edema . effusion . mass ."),
        ("Since ___ it is (slightly) worse!", "since it is slightly worse ."),
        ("", "."),
    ],
)
def test_cleaning_is_r2gens_with_its_quirks(report, cleaned):
    assert clean(report) == cleaned


@given(st.text() | st.text("| .a\r\n_"))
def test_cleaned_text_is_one_field_of_one_line(report):
    cleaned = clean(report)
    assert cleaned.splitlines() == [cleaned] == [" ".join(cleaned.split())]
    assert "|||" not in cleaned


def assert_equal_to_pycocoevalcap(pairs):
    cleaned = [(clean(reference), clean(prediction)) for reference, prediction in pairs]
    references, predictions = ({row: [pair[side]] for row, pair in enumerate(cleaned)} for side in (0, 1))
    ours = bleu(np.sum([bleu_statistics(*pair) for pair in cleaned], axis=0, keepdims=True, dtype=float))
    theirs, _ = Bleu(4).compute_score(references, predictions, verbose=0)
    assert [draws[0] for draws in ours.values()] == pytest.approx(theirs, abs=1e-12)
    assert [rouge_l(*pair) for pair in cleaned] == pytest.approx(Rouge().compute_score(references, predictions)[1])


def test_bleu_and_rouge_equal_pycocoevalcap_on_awkward_text(awkward_pairs):
    assert_equal_to_pycocoevalcap(awkward_pairs)


REPORTS = st.lists(st.sampled_from(["no", "new", "edema", "edema."]), max_size=12).map(" ".join)


@given(st.lists(st.tuples(REPORTS, REPORTS), min_size=1, max_size=5))
def test_bleu_and_rouge_equal_pycocoevalcap_whichever_side_is_longer(pairs):
    assert_equal_to_pycocoevalcap(pairs)


def test_rouge_l_of_the_longest_reports_needs_no_table_of_every_pair_of_words():
    tracemalloc.start()
    score = rouge_l(clean("<b " * 6663), clean("<b a " * 3331 + "c"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert score == pytest.approx(0.5) and peak < 2e6
