import pandas as pd
import pytest

from mrid.bundle.schema import Decoding
from mrid.inference import cohort
from mrid.inference.cohort import PairRunner, classify_labels, compare_sentences, control_pairs, generate_reports
from mrid.inference.drafts import Report
from mrid.inference.prediction import Examination
from mrid.inference.predictor import Predictor
from mrid.text.vocabulary import DIRECTIONS
from tests.tiny import ALONE, NoiseFilms, no_timeline, tiny_bundle

STUDIES = pd.DataFrame(
    [("p", "1", "p1", None), ("q", "2", "q2", "q1"), ("p", "3", "p2", "p1"), ("p", "4", "p3", "p2")],
    columns=["patient_id", "study_id", "image_id", "prior_image_id"],
).assign(text=lambda rows: "Report " + rows["study_id"])


@pytest.fixture(scope="module")
def predictor(tmp_path_factory):
    return Predictor(tiny_bundle(tmp_path_factory.mktemp("encoder")), ALONE.device, Decoding(batch_size=3))


def see(predictor, current, prior):
    return Examination(predictor, NoiseFilms().read([current, prior] if prior else [current])).compared


def test_each_row_gets_the_report_of_its_own_films(predictor, monkeypatch):
    monkeypatch.setattr(cohort, "BATCHES_REMEMBERED", 2)
    monkeypatch.setattr(
        predictor, "generate", lambda seen: [Report(f"{one[1, :2].sum():.3f}", False) for one in seen.tokens]
    )
    predictions, controls = generate_reports(PairRunner(predictor, NoiseFilms().read, ALONE), STUDIES, no_timeline())
    written = pd.concat([predictions.rename(columns={"task": "control"}), controls]).set_index(["control", "study_id"])
    expected = {"lrrg": ("p3", "p2"), "rrg": ("p3", None), "swapped": ("p2", "p3"), "same_image": ("p3", "p3")}
    for name, films in (expected | {"wrong_prior": ("p3", "q1")}).items():
        assert written.loc[(name, "4"), "prediction"] == predictor.generate(see(predictor, *films))[0].text
    assert len(written) == 4 + 4 * 3 and written.loc[("lrrg", "4"), "reference"] == "Report 4"


def test_each_label_gets_its_own_findings_probabilities(predictor):
    labels = STUDIES.dropna().assign(finding=["edema", "pneumonia", "pneumothorax"], direction="stable", origin="x")
    runner = PairRunner(predictor, NoiseFilms().read, ALONE)
    table = classify_labels(runner, "zero_shot", labels, no_timeline()).set_index(["setting", "study_id"])
    for setting, films in (("zero_shot", ("p2", "p1")), ("swapped", ("p1", "p2"))):
        expected = predictor.classify(see(predictor, *films))[0, 3]
        assert table.loc[(setting, "3"), list(DIRECTIONS)].tolist() == pytest.approx(expected, abs=1e-6)
    assert classify_labels(runner, "zero_shot", labels[:0], no_timeline()).empty


def test_a_wrong_prior_is_always_another_patients():
    wrong = control_pairs(STUDIES.dropna()).query("control == 'wrong_prior'")
    assert len(wrong) == 3 and (wrong["shown_prior"].str[0] != wrong["patient_id"]).all()
    assert "wrong_prior" not in set(control_pairs(STUDIES[2:])["control"])


def test_a_sentence_is_most_like_itself(predictor):
    sentences = {"sentence_1": "Edema is improved.", "sentence_2": ["Edema is improved.", "No fracture."]}
    same, other = compare_sentences(predictor, pd.DataFrame(sentences).assign(category="", subset=""))["similarity"]
    assert same == pytest.approx(1) and other < 0.999


def test_a_tuned_classifier_answers_the_labels_alone(predictor):
    labels = STUDIES.dropna().assign(finding="edema", direction="stable", origin="x")
    runner = PairRunner(predictor, NoiseFilms().read, ALONE)
    alone, whole = (
        classify_labels(runner, "supervised", labels, no_timeline(), controls) for controls in (False, True)
    )
    expected = whole[whole["setting"] == "supervised"]
    pd.testing.assert_frame_equal(alone.reset_index(drop=True), expected.reset_index(drop=True), atol=1e-6)
