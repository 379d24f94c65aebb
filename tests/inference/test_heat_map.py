import numpy as np
import pytest

from benchmarks import heat_maps
from mrid.findings.heads import SEVERITY
from mrid.inference.examples import FIRST_UNSEEN_PATIENT, unseen_examples
from mrid.inference.heat_map import NO_MAP, heat_map, heat_map_title, peak, sentence_maps, severity_gradients
from mrid.inference.loading import load_predictor
from mrid.inference.prediction import Examination, Prediction
from mrid.text.vocabulary import DIRECTIONS
from tests.settings import phantom_params
from tests.tiny import HEADS, NoiseFilms
from tests.use import save_model

# Its findings are in every film, and never stable.
MOVING = HEADS.model_copy(update={"threshold": 0.0, "with_stable": ()})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("heat") / "model", source="phantom", heads=MOVING)


def saying(monkeypatch, report="", heads=True, **changes):
    """Every examination then gives this answer."""
    rows = {finding: dict(zip(DIRECTIONS, ways, strict=True)) for finding, ways in changes.items()}
    monkeypatch.setattr(
        Examination, "prediction", Prediction(report, rows, dict.fromkeys(HEADS.findings * heads), rows)
    )
    monkeypatch.setattr(Examination, "report", report)


def test_the_same_film_twice_has_no_map(folder):
    examined = Examination(load_predictor(folder), NoiseFilms().read(["a", "a"]))
    assert (heat_map_title(examined), heat_map(examined).any(), sentence_maps(examined)) == (NO_MAP, False, [])


@pytest.mark.parametrize(
    ("changes", "finding", "title"),
    [
        ({"edema": (0.6, 0.3, 0.1), "pleural_effusion": (0, 0.55, 0.45)}, "edema", "Where the edema improved"),
        ({"edema": (0.4, 0.3, 0.3), "pleural_effusion": (0, 0.55, 0.45)}, "edema", "Where the edema improved"),
        (
            {"edema": (0.6, 0.3, 0.1), "pleural_effusion": (0, 0.1, 0.9)},
            "pleural_effusion",
            "Where the pleural effusion worsened",
        ),
        ({"edema": (0.4, 0.6, 0)}, None, NO_MAP),
        ({}, None, NO_MAP),
    ],
)
def test_the_map_is_of_the_clearest_change_that_is_shown_and_names_it(folder, monkeypatch, changes, finding, title):
    saying(monkeypatch, "The edema has improved. The pleural effusion has decreased.", **changes)
    examined = Examination(load_predictor(folder), NoiseFilms().read(["a", "b"]))
    assert heat_map_title(examined) == title
    expected = severity_gradients(examined, finding) if finding else np.zeros((48, 48))
    np.testing.assert_array_equal(heat_map(examined), expected)
    assert [sentence for sentence, _ in sentence_maps(examined)] == ["The edema has improved."] * bool(finding)


def test_without_heads_the_title_does_not_claim_that_a_finding_is_there(tmp_path, monkeypatch):
    better, same, worse = np.eye(3)
    saying(monkeypatch, heads=False, edema=better, pneumonia=better, consolidation=same, pneumothorax=worse)
    predictor = load_predictor(save_model(tmp_path / "model"))
    pair, twice = (Examination(predictor, NoiseFilms().read(names)) for names in (["a", "b"], ["a", "a"]))
    assert heat_map_title(pair) == "Where any edema or pneumonia improved, or any pneumothorax worsened"
    assert (heat_map_title(twice), heat_map(twice).any()) == (NO_MAP, False)
    assert heat_map(twice).shape == heat_map(pair).shape


def test_the_heat_lies_where_the_films_differ_and_adds_up_to_the_change_in_severity(folder, monkeypatch):
    films = NoiseFilms().read(["a", "a"]) // 2
    films[0, 6:14, 36:44] += 30
    for ordered in (films, films[::-1].copy()):
        examined = Examination(load_predictor(folder), ordered)
        row, column = peak(heat_map(examined), 48)
        assert 2 <= row < 14 and 32 <= column < 44
        with monkeypatch.context() as patched:
            patched.setattr("mrid.inference.heat_map.gaussian_filter", lambda parts, _: np.full((1, 1), parts.sum()))
            now, before = (film.scores[0, SEVERITY].item() for film in examined.encoded)
            assert severity_gradients(examined, "edema").sum() == pytest.approx(abs(now - before), rel=0.02)


def test_an_example_is_unseen_has_changed_and_has_its_masks_in_the_current_pose():
    with pytest.raises(ValueError, match="less than or equal"):
        phantom_params(patients=FIRST_UNSEEN_PATIENT + 1)
    for example, _ in zip(unseen_examples(), range(8), strict=False):
        assert example.patient.index >= FIRST_UNSEEN_PATIENT
        assert set(example.changes.values()) != {"stable"}
        for finding, (now, before) in example.masks().items():
            growth = {"worsening": 1, "stable": 0, "improving": -1}[example.changes[finding]]
            assert np.sign(int(now.sum()) - int(before.sum())) == growth
            assert growth or (now == before).all()


def test_the_pointing_game_by_hand():
    top_left, top_right = np.array([[1, 0], [0, 0]]), np.array([[0, 1], [0, 0]])
    regions = [np.kron(corner, np.ones((4, 4))) > 0 for corner in (top_left, top_right, top_right)]
    assert heat_maps._point([top_left, top_right, top_left], regions) == pytest.approx(
        {"cases": 3, "hits": 2 / 3, "chance": 1 / 4, "hits_with_another_cases_peak": 2 / 6}
    )


def test_the_benchmark_measures_the_maps_or_says_why_not(folder, tmp_path, monkeypatch, capsys):
    assert heat_maps.run(tmp_path / "absent") == {}
    assert "there is no model in" in capsys.readouterr().err
    monkeypatch.setattr(heat_maps, "REPORTING_PAIRS", 3)
    figures = heat_maps.run(folder)
    assert (figures["heat_map_finding_cases"], figures["heat_map_pairs_without_a_map"]) == (3, 0)
    assert 0 < figures["heat_map_margin_chance"] <= figures["heat_map_finding_chance"] < 0.5
