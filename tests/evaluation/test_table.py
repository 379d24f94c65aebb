import pytest

from mrid.evaluation.table import ACCENTS, SYMBOLS, Table, escape
from tests.latex import compile_latex


@pytest.mark.parametrize(
    ("text", "escaped"),
    [
        ("50% of a_b", r"50\% of a\_b"),
        ("<65", "$<$65"),
        ("(-0.1, +0.2) BLEU-4 50-59", "($-$0.1, +0.2) BLEU-4 50-59"),
        ("Zu\u0308rich", r"Z\"{u}rich"),
        ("\u80ba", "{[}U+80BA{]}"),
    ],
)
def test_text_reads_as_it_was_typed(text, escaped):
    assert escape(text) == escaped


def test_any_text_compiles(tmp_path):
    characters = [*map(chr, range(0x180)), *SYMBOLS, *(f"e{accent}" for accent in ACCENTS), "\U0001fac1", "\u202e"]
    texts = ["".join(characters[start : start + 40]) for start in range(0, len(characters), 40)]
    texts += ["[1] first", "*starred", "two\n\nparagraphs", r"\input{secret}", "}", "^^5cinput"]
    tables = [Table([text, ""], [[one, "1"] for one in texts]).as_latex(text) for text in texts]
    (tmp_path / "tables.tex").write_text("".join(tables), encoding="ascii")
    compile_latex(tmp_path / "tables.tex")
