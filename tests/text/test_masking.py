import numpy as np
import pytest

from mrid.text.masking import WordMasker, masking_table
from mrid.text.tokenizer import ReportTokenizer

WORDS = [f"w{rank}" for rank in range(20)]
# w0 is in one document and w19 in all, so TF-IDF falls with the number.
MASKER = WordMasker(masking_table(" ".join(WORDS[first:]) for first in range(20)))


def test_masking_rates_are_the_papers():
    text, random = "Increased " + " ".join(reversed(WORDS)) + ", no change.", np.random.default_rng(0)
    drawn = [text[start:end] for _ in range(3000) for start, end in MASKER.draw(text, random)]
    expected = dict(zip(WORDS, [0.8] * 2 + [0.5] * 4 + [0.2] * 6 + [0.1] * 8, strict=True))
    assert {word: drawn.count(word) / 3000 for word in set(drawn)} == pytest.approx(
        expected | {"Increased": 0.8, "no change": 0.8}, abs=0.03
    )


def test_a_word_used_often_in_a_report_ranks_higher():
    assert MASKER.rates("w5 w6 w7 w8 w9")[1].tolist() == [0.8, 0.5, 0.2, 0.1, 0.1]
    assert MASKER.rates("w5 w6 w7 w9 w9")[1].tolist() == [0.2, 0.1, 0.1, 0.8, 0.5]


def test_all_pieces_of_a_word_are_masked_together():
    tokenizer = ReportTokenizer.from_texts(["the heart ."], max_words=9)
    assert tokenizer.encode("the lung, heart").within([(4, 8)]).tolist() == [0, 1, 1, 1, 1, 0, 0]
