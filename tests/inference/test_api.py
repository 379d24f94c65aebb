import warnings
from itertools import combinations

import numpy as np
import pytest

import mrid
from mrid.bundle.bundle import Bundle
from mrid.bundle.schema import PHANTOM_WARNING
from mrid.images.decode import read_image
from mrid.inference import cautions
from mrid.inference.heat_map import seen_part
from mrid.text.vocabulary import DIRECTIONS, PROGRESSION_FINDINGS
from tests.settings import image_params
from tests.tiny import HEADS
from tests.use import save_model, write_film, write_pair


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return mrid.load(save_model(tmp_path_factory.mktemp("api") / "model"))


def warned(call, *arguments):
    with warnings.catch_warnings(record=True, action="always") as caught:
        call(*arguments)
    said = [str(warning.message) for warning in caught if warning.category is mrid.MridWarning]
    return [message for message in said if message != cautions.CUT_SHORT]


def test_every_public_name_resolves():
    assert [getattr(mrid, name).__name__ for name in mrid.__all__] == mrid.__all__


def test_predict_is_generate_and_classify_and_depends_on_the_order(model, tmp_path):
    current, prior = write_pair(tmp_path)
    prediction = model.predict(str(current), str(prior))
    assert prediction == mrid.Prediction(
        model.generate(current, prior), model.classify(current, prior), {}, {}, [cautions.CUT_SHORT]
    )
    assert tuple(prediction.progression) == PROGRESSION_FINDINGS
    for row in prediction.progression.values():
        assert (tuple(row), sum(row.values())) == (DIRECTIONS, pytest.approx(1, abs=1e-5))
    assert model.classify(prior, current) != prediction.progression


def test_one_film_gets_a_report_and_no_directions(model, tmp_path):
    current, _ = write_pair(tmp_path)
    assert model.predict(current) == mrid.Prediction(model.generate(current), {}, {}, {}, [cautions.CUT_SHORT])
    with pytest.raises(mrid.MridError, match="needs two films"):
        model.classify(current, None)


def test_films_and_texts_embed_as_unit_vectors_of_one_space(model, tmp_path):
    current, prior = write_pair(tmp_path)
    vectors = np.stack([model.embed(current), model.embed(current, prior), model.embed_text("Edema is improved.")])
    assert np.linalg.norm(vectors, axis=1) == pytest.approx([1, 1, 1], abs=1e-5)
    assert not np.allclose(vectors[0], vectors[1], atol=1e-3)


def test_a_phantom_model_says_so_in_every_kind_of_prediction(model, tmp_path):
    phantom, pair = mrid.load(save_model(tmp_path / "phantom", source="phantom")), write_pair(tmp_path)
    for call in (phantom.predict, phantom.generate, phantom.classify, phantom.embed, phantom.explain):
        assert warned(call, *pair) == [PHANTOM_WARNING]
    assert warned(model.predict, *pair) == []


def refused(call, *arguments):
    try:
        call(*arguments)
    except mrid.MridError as error:
        return str(error)


def test_a_model_trained_without_priors_refuses_one(tmp_path):
    model, pair = mrid.load(save_model(tmp_path / "openi", source="openi", pairs=0)), write_pair(tmp_path)
    for call in (model.predict, model.generate, model.classify, model.embed, model.explain):
        assert refused(call, *pair) == cautions.NEVER_COMPARED
    assert model.generate(pair[0])


def test_a_model_that_learned_from_labels_only_restates_its_findings_and_says_so(tmp_path):
    bundle = Bundle.load(save_model(tmp_path / "model", heads=HEADS.model_copy(update={"threshold": 0.0})))
    bundle.record = bundle.record.model_copy(update={"from_labels": True})
    bundle.save(tmp_path / "labels")
    with pytest.warns(mrid.MridWarning, match="from labels"):
        prediction = mrid.load(tmp_path / "labels").predict(write_film(tmp_path / "a.png"))
    assert prediction.cautions == [cautions.FROM_LABELS]
    assert prediction.report.count(" is present.") == len(set(HEADS.findings) - {"no_finding"})


def test_a_report_that_stops_at_the_token_limit_says_so(model, tmp_path):
    with pytest.warns(mrid.MridWarning, match="limit of tokens"):
        assert model.predict(write_film(tmp_path / "a.png")).cautions == [cautions.CUT_SHORT]


@pytest.mark.parametrize(
    ("prior", "expected"),
    [
        ({"ViewPosition": "AP", "PatientID": "7", "StudyDate": "20200101", "StudyTime": "2300"}, None),
        ({}, None),
        ({"ViewPosition": "SWIMMERS"}, cautions.UNUSED_VIEW.format("prior")),
        ({"PatientID": "8"}, cautions.TWO_PATIENTS),
        ({"StudyDate": "20200103", "StudyTime": "0100"}, cautions.PRIOR_IS_LATER),
        ({"StudyDate": "20200102", "StudyTime": "093001"}, cautions.PRIOR_IS_LATER),
        ({"StudyDate": "20200102", "StudyTime": "0929"}, None),
        ({"StudyDate": "20200102"}, None),
    ],
)
def test_a_pair_that_its_dicom_headers_rule_out_is_refused(model, tmp_path, prior, expected):
    current = write_film(tmp_path / "a.dcm", ViewPosition="PA", PatientID="7", StudyDate="20200102", StudyTime="0930")
    assert refused(model.classify, current, write_film(tmp_path / "b.dcm", **prior)) == expected


def test_dicom_priors_are_put_in_order_by_their_headers(model, tmp_path):
    now, may, june = (write_film(tmp_path / f"{month}.dcm", StudyDate=f"20200{month}01") for month in (9, 5, 6))
    assert model.classify(now, [may, june]) == model.classify(now, june) != model.classify(now, may)
    assert refused(model.classify, now, [may, write_film(tmp_path / "undated.png"), june]) == cautions.PRIOR_IS_LATER
    stranger = write_film(tmp_path / "x.dcm", PatientID="2")
    mine = write_film(tmp_path / "y.dcm", PatientID="1")
    assert refused(model.classify, now, [mine, stranger]) == cautions.TWO_PATIENTS


def test_a_lateral_current_film_is_refused(model, tmp_path):
    with pytest.raises(mrid.MridError, match="ViewPosition shows a lateral"):
        model.generate(write_film(tmp_path / "a.dcm", ViewPosition="LATERAL"))


def test_every_format_sample_is_predicted(model, real_data):
    files = [file for file in (real_data / "format-samples").iterdir() if file.suffix in (".dcm", ".png")]
    assert len(files) == 5
    assert all(model.generate(file) for file in files)


def test_one_radiograph_in_three_formats_gives_nearly_one_input(real_data):
    images = image_params()
    films = [seen_part(read_image(file, images.size), images) / 255 for file in real_data.glob("format-samples/RG1*")]
    assert len(films) == 3
    assert max(np.abs(one - other).mean() for one, other in combinations(films, 2)) < 0.02
