import pytest

from mrid.text.tokenizer import ReportTokenizer


@pytest.mark.parametrize(
    "text", ["A 2.5 cm ground-glass nodule (left). No change.", "Tube and/or line, 50%: the patient's. Since ___."]
)
def test_decoding_restores_the_punctuation(text):
    tokenizer = ReportTokenizer.from_texts([text], max_words=3)
    assert tokenizer.decode(tokenizer.encode(text).ids.tolist()) == text


def test_a_special_token_typed_in_a_report_is_only_text(tmp_path):
    ReportTokenizer.from_texts(["[ mask ]"], max_words=9).save(tmp_path / "tokenizer.json")
    tokenizer = ReportTokenizer.load(tmp_path / "tokenizer.json")
    assert not set(tokenizer.encode("[MASK] [SEP] [START]").ids) & set(tokenizer.special_ids)
