import numpy as np
import pytest
import torch

import mrid
from mrid.evaluation.runs.cases import CASES_FILE
from mrid.files import write_json
from mrid.images.pack import pack_images
from mrid.images.transforms import augment, center_crop
from mrid.inference.explain.attention import dual_image_attention, sentence_attention
from mrid.inference.explain.explanation import vary
from mrid.inference.explain.overlay import overlay, peak, seen_part
from mrid.inference.loading import load_predictor
from mrid.inference.prediction import Reading
from mrid.model import layers
from mrid.model.packing import Texts
from mrid.project import paths
from stages import explain
from tests.settings import all_params, image_params
from tests.tiny import IMAGES, NoiseFilms
from tests.use import DECODING, save_model, write_pair


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("explain") / "model")


@pytest.fixture
def reading(folder):
    return Reading(load_predictor(folder), NoiseFilms().read(["now", "before"]))


@pytest.fixture
def kernel_weights(monkeypatch):
    """The weights [L, S] that the fused kernel itself uses in each call, found by giving it one-hot values."""
    weights, fused = [], layers.functional.scaled_dot_product_attention

    def spy(queries, keys, values, **options):
        weights.append(fused(queries, keys, torch.eye(keys.shape[2]).expand(*keys.shape[:2], -1, -1), **options))
        weights[-1] = weights[-1][0].mean(dim=0).detach()
        return fused(queries, keys, values, **options)

    monkeypatch.setattr(layers.functional, "scaled_dot_product_attention", spy)
    return weights


def test_the_dual_encoders_map_is_the_attention_that_it_really_uses(reading, kernel_weights):
    drawn = dual_image_attention(reading)
    assert drawn.ravel() == pytest.approx(kernel_weights[-1].mean(dim=0)[1:].numpy(), abs=1e-6)


def test_each_sentence_gets_the_attention_of_the_steps_that_wrote_it(reading, kernel_weights):
    vars(reading)["report"] = text = "Edema is improved. No pneumothorax."
    maps = dict(sentence_attention(reading))
    stack, tokenizer = reading.predictor.network.text, reading.predictor.tokenizer
    kernel_weights.clear()
    stack(
        Texts.of([[tokenizer.start, *tokenizer.encode(text).ids]]),
        stack.project_key_values(reading.visual),
        causal=True,
    )
    cross_attention = torch.stack(kernel_weights[1::2]).mean(dim=0)[:, 1:].numpy()
    assert list(maps) == ["Edema is improved.", "No pneumothorax."]
    assert maps["Edema is improved."].ravel() == pytest.approx(cross_attention[:4].mean(axis=0), abs=1e-6)
    assert maps["No pneumothorax."].ravel() == pytest.approx(cross_attention[4:7].mean(axis=0), abs=1e-6)


def test_trials_agree_with_predict_and_explaining_leaves_the_model_as_it_was(folder, tmp_path):
    model, (current, prior) = mrid.load(folder), write_pair(tmp_path)
    before = model.predict(current, prior)
    explanation = model.explain(current, prior)
    assert explanation.as_given.prediction == before == model.predict(current, prior)
    assert explanation.trials["reversed"].prediction == model.predict(prior, current)
    assert [explanation.largest_shift(name) > 0 for name in explanation.trials] == [False, *[True] * 5]
    for trial in explanation.trials.values():
        assert trial.single_image_attention.shape == trial.dual_image_attention.shape == (3, 3)
        assert trial.heat_map.shape == (16, 16)
        assert 0.5 < trial.single_image_attention.sum() < 1  # the rest stays on the global token


def test_the_picture_is_the_models_input_and_the_tint_lies_on_its_patch():
    images = image_params(size=53, crop=48)
    film = np.random.default_rng(0).integers(256, size=(53, 53), dtype=np.uint8)
    given = augment(torch.tensor(film[None]), torch.tensor(center_crop(images)[None]), images.crop)
    assert seen_part(film, images) == pytest.approx(255 * given[0].numpy(), abs=0.01)
    patches = np.zeros((3, 3))
    patches[0, 2] = 1
    row, column = peak(patches, 48)
    assert (row // 16, column // 16) == (0, 2)
    tinted = np.ptp(overlay(np.full((48, 48), 90, np.uint8), patches), axis=-1) > 0
    assert (tinted[8, 40], tinted[40, 8]) == (True, False)
    assert (overlay(np.full((48, 48), 90, np.uint8), np.ones((3, 3))) == 90).all()


def test_each_variation_changes_just_what_it_says():
    films, heat = NoiseFilms().read(["now", "before"]), np.zeros((3, 3))
    heat[2, 0] = 1
    varied = vary(films, heat, IMAGES)
    assert (varied["reversed"] == films[::-1]).all()
    _, rows, columns = np.nonzero(varied["occluded"] != films)
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (36, 49, 2, 15)
    assert np.ptp(varied["occluded"][:, 36:50, 2:16]) == 0
    assert (varied["shifted"][0, 2:, 2:] == films[0, :-2, :-2]).all()
    assert varied["brightened"][0] == pytest.approx((1.2 * films[0]).clip(max=255), abs=1)
    assert all((varied[name][1] == films[1]).all() for name in ("shifted", "rotated", "brightened"))


def test_the_stage_draws_the_first_cases_that_have_a_prior(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(explain, "CASES_EXPLAINED", 1)
    save_model(tmp_path / paths.TRAINED_MODEL)
    films = dict(zip("ab", write_pair(tmp_path), strict=True))
    pack_images(films, paths.IMAGES, IMAGES.size, max_unreadable=0, workers=1, resume_folder=tmp_path / "resume")
    write_json(paths.SCORES / CASES_FILE, [{"image_id": "a", "prior_image_id": prior} for prior in (None, "b", "b")])
    explain.main(all_params(generate=DECODING))
    assert [file.name for file in paths.EXPLANATIONS.iterdir()] == ["1.jpg"]
