import numpy as np
import pytest
import torch

from benchmarks import heat_map_methods as methods
from benchmarks import heat_maps
from mrid.inference.examples import FIRST_UNSEEN_PATIENT, unseen_examples
from mrid.inference.explain.heat_map import heat_map
from mrid.inference.loading import load_predictor
from mrid.inference.prediction import Reading
from mrid.model.packing import Texts
from tests.settings import phantom_params
from tests.tiny import NoiseFilms
from tests.use import save_model


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("heat") / "model", source="phantom")


@pytest.mark.parametrize("method", [methods.feature_difference, methods.integrated_gradients, heat_map])
def test_the_same_film_twice_has_no_heat(folder, method):
    assert method(Reading(load_predictor(folder), NoiseFilms().read(["a", "a"]))).max() < 1e-4


def test_a_lone_differing_patch_gets_all_that_the_report_gains_from_the_prior(folder):
    predictor = load_predictor(folder)
    stack, tokenizer = predictor.network.text, predictor.tokenizer
    ids = [tokenizer.start, *tokenizer.encode("Edema is improved.").ids, tokenizer.end]

    def likelihood(current, prior):
        states = stack(
            Texts.of([ids[:-1]]), stack.project_key_values(predictor.encode_images([current], [prior])), causal=True
        )
        return stack.logits(states).log_softmax(-1)[range(len(ids) - 1), ids[1:]].sum().item()

    gains = []
    for nudge in (1, -1):
        reading = Reading(predictor, NoiseFilms().read(["a", "a"]))
        vars(reading)["report"] = "Edema is improved."
        reading.features[1, 1 + 5] += nudge * torch.linspace(-0.5, 0.5, 48)
        current, prior = reading.features
        gains.append(likelihood(current, prior) - likelihood(current, current))
        expected = np.zeros((3, 3))
        expected[1, 2] = max(gains[-1], 0)
        assert methods.integrated_gradients(reading) == pytest.approx(expected, rel=0.05, abs=1e-5)
    assert max(gains) > 1e-3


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


def test_the_benchmark_measures_every_method_or_says_why_not(folder, tmp_path, monkeypatch, capsys):
    assert heat_maps.run(tmp_path / "absent") == {}
    assert "there is no model in" in capsys.readouterr().err
    monkeypatch.setattr(heat_maps, "CHOOSING_PAIRS", 2)
    monkeypatch.setattr(heat_maps, "REPORTING_PAIRS", 3)
    figures = heat_maps.run(folder)
    assert figures.keys() >= {f"heat_map_choosing_{name}" for name in methods.METHODS}
    assert figures["heat_map_finding_cases"] == 3
    assert 0 < figures["heat_map_margin_chance"] <= figures["heat_map_finding_chance"] < 0.5
