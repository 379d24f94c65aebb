from dataclasses import replace

import numpy as np
import pytest
import torch

import mrid
from mrid.evaluation.runs.cases import CASES_FILE
from mrid.files import write_json
from mrid.images.pack import pack_images
from mrid.images.transforms import augment, center_crop
from mrid.inference.explanation import Explanation, Trial, explain_pair, vary
from mrid.inference.figure import NOT_SEEN, PANEL, TITLES, _draw
from mrid.inference.heat_map import NO_MAP, overlay, peak, seen_part
from mrid.inference.loading import load_predictor
from mrid.inference.prediction import Examination, Prediction
from mrid.text.vocabulary import DIRECTIONS
from mrid.workspace import Workspace
from tests.projects import run_stages
from tests.settings import all_params, image_params
from tests.tiny import HEADS, IMAGES, NoiseFilms
from tests.use import save_model, write_pair

# Its findings are in every film, and never stable.
MOVING = HEADS.model_copy(update={"threshold": 0.0, "with_stable": ()})


@pytest.fixture(scope="module", params=[None, MOVING], ids=["no heads", "heads"])
def folder(tmp_path_factory, request):
    return save_model(tmp_path_factory.mktemp("explain") / "model", heads=request.param)


def test_trials_agree_with_predict_and_explaining_leaves_the_model_as_it_was(folder, tmp_path):
    model, (current, prior) = mrid.load(folder), write_pair(tmp_path)
    before = model.predict(current, prior)
    explanation = model.explain(current, prior)
    assert explanation.as_given.prediction == before == model.predict(current, prior)
    assert explanation.trials["reversed"].prediction == model.predict(prior, current)
    assert [explanation.largest_shift(name) > 0 for name in explanation.trials] == [False, *[True] * 5]
    assert all(trial.heat_map.any() for trial in explanation.trials.values())


def texts(figure):
    return [text.get_text().replace("\n", " ") for cell in figure.axes for text in cell.texts]


def test_the_figure_and_the_largest_shift_have_the_heads_directions_for_what_is_in_either_film():
    def ways(*shares):
        return dict(zip(DIRECTIONS, shares, strict=True))

    film, decoders = np.zeros((8, 8), np.uint8), {"edema": ways(0.95, 0.05, 0), "pneumothorax": ways(0.55, 0.4, 0.05)}
    given = Prediction(
        "No pneumothorax.", decoders, {"edema": 0.9, "pneumothorax": 0.1}, {"edema": ways(0.69, 0.31, 0)}
    )
    answers = {
        "as_given": given,
        "shifted": replace(given, directions={"edema": ways(0.6, 0.35, 0.05)}),
        "rotated": replace(given, progression={}),
        "occluded": replace(given, directions={}),
    }
    trials = {name: Trial(film, film, one, np.eye(2), "Where the edema improved") for name, one in answers.items()}
    explanation = Explanation(trials, [], [], "a method")
    assert [explanation.largest_shift(name) for name in trials] == pytest.approx([0, 0.09, 0, 0.69])
    figure = _draw(explanation)
    assert {"edema", "pneumothorax"} & set(texts(figure)) == {"edema"}
    bars = [bar.get_width() / PANEL for cell in figure.axes for bar in cell.patches]
    assert bars == pytest.approx([0.69, 0.31, 0, 0.6, 0.35, 0.05, 0.69, 0.31, 0])
    assert set(texts(figure)) >= {"improving 0.69", "improving 0.60", NOT_SEEN, "Where the edema improved"}


def test_a_film_against_itself_is_drawn_with_no_map_and_with_its_cautions(folder, monkeypatch):
    monkeypatch.setattr(Examination, "cautions", ["Unfamiliar."])
    explanation = explain_pair(Examination(load_predictor(folder), NoiseFilms().read(["a", "a"])), ["A phantom's."])
    assert explanation.cautions == ["A phantom's.", "Unfamiliar."]
    assert explanation.trials["occluded"].prediction == explanation.as_given.prediction
    figure = _draw(replace(explanation, trials={name: explanation.trials[name] for name in ("as_given", "occluded")}))
    assert [picture.get_array().ndim for cell in figure.axes for picture in cell.images] == [2] * 4
    assert texts(figure).count(NO_MAP) == 2
    assert TITLES["occluded"] not in texts(figure)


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

    save_model(tmp_path / Workspace.trained_model)
    films = dict(zip("ab", write_pair(tmp_path), strict=True))
    pack_images(films, Workspace.images, IMAGES.size, max_unreadable=0, workers=1, resume_folder=tmp_path / "resume")
    write_json(Workspace.scores / CASES_FILE, [{"image_id": "a", "prior_image_id": prior} for prior in (None, "b")])
    run_stages("explain", all_params())
    assert [file.name for file in Workspace.explanations.iterdir()] == ["1.jpg"]
