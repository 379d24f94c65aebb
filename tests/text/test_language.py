import json

import pytest

from mrid.text.language import language_problem

SPANISH = ["Gran neumotórax derecho.", "Sin hallazgos.", "No hay derrame pleural."]


@pytest.mark.parametrize(
    "report",
    [
        *SPANISH,
        "Kein Pneumothorax.",
        "Pas de pneumothorax.",
        "Cor normal. Geen infiltraat.",
        "Nessun versamento pleurico.",
        "Akciğer parankimi doğaldır.",  # noqa: RUF001
        "Пневмоторакс справа.",
        "右侧气胸。",
    ],
)
def test_another_language_is_noticed(report):
    assert "not in English" in language_problem([report])


@pytest.mark.parametrize(
    "report", ["Negative chest.", "CARDIOMEGALY", "De novo opacity at the left base.", "Situs inversus.", "___", ""]
)
def test_english_passes(report):
    assert language_problem([report]) is None


def test_most_reports_decide_and_empty_ones_do_not_count():
    assert language_problem([*SPANISH, *["Clear lungs."] * 3]) is None
    assert "not in English" in language_problem([*SPANISH, "Clear lungs.", *[""] * 9])


def test_generated_nonsense_is_no_other_language():
    assert language_problem(["ax ax umo thor"], generated=True) is None
    assert "generated reports are not in English" in language_problem(SPANISH, generated=True)


def test_a_lexicon_brings_its_own_language_and_no_other(tmp_path):
    (tmp_path / "findings.toml").write_text('[pneumothorax]\nfinding = ["neumotórax"]', encoding="utf-8")
    (tmp_path / "changes.json").write_text(
        json.dumps({"improving": ["menor"], "stable": ["igual"], "worsening": ["peor"]})
    )
    assert language_problem(SPANISH, tmp_path) is None
    assert "not in the language of the lexicon" in language_problem(["Kein Erguss."], tmp_path)
