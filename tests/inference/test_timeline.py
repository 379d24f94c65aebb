from functools import partial

import pandas as pd
import pytest

from mrid.bundle.schema import Decoding
from mrid.inference.cohort import PairRunner, classify_labels, generate_reports
from mrid.inference.drafts import Report
from mrid.inference.predictor import Predictor
from mrid.model.inputs import NO_CONTEXT, ClinicalContext, Study, Timeline
from mrid.sources.cohort.pairs import build_pairs, build_timeline
from mrid.training.samples import forward_samples, reversed_samples
from tests.tiny import ALONE, EVERYTHING, NoiseFilms, tiny_bundle

# Study 2 has no text, study 3 only a lateral film, and study 6 repeats study 5's note.
IMAGES = pd.DataFrame(
    [("p", str(n), f"f{n}", "other" if n == 3 else "pa", float(n * n), "train") for n in (5, 1, 2, 3, 4, 6)]
    + [("q", "7", "f7", "pa", 30.0, "train"), ("q", "8", "f8", "pa", 31.0, "train")],
    columns=["patient_id", "study_id", "image_id", "view", "time", "split"],
)
REPORTS = pd.DataFrame(
    [(str(n), f"Report {min(n, 5) if n < 7 else n}", f"Question {n}") for n in (1, 3, 4, 5, 6, 7, 8)],
    columns=["study_id", "text", "indication"],
)
PAIRS = build_pairs(IMAGES, IMAGES["image_id"], REPORTS["study_id"])


def timeline(**options):
    return Timeline(build_timeline(IMAGES, IMAGES["image_id"], REPORTS), tiny_bundle(**options).network.config)


def test_a_context_has_the_patients_own_past_and_true_intervals():
    found = timeline(**EVERYTHING).context
    assert found("f5", "f4") == ClinicalContext(9.0, (("f2", 21.0), ("f1", 24.0)), "Report 4", "Question 5")
    assert found("f4", "f2") == ClinicalContext(12.0, (("f1", 15.0),), None, "Question 4")
    assert found("f8", "f7") == ClinicalContext(1.0, (), "Report 7", "Question 8")
    assert found("f5", "f1") == ClinicalContext(24.0, (), "Report 1", "Question 5")
    assert found("f5", None) == ClinicalContext(indication="Question 5")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, NO_CONTEXT),
        ({"priors": 2}, ClinicalContext(earlier=(("f2", None),))),
        ({"intervals": True}, ClinicalContext(9.0)),
        ({"prior_report": True}, ClinicalContext(prior_report="Report 4")),
        ({"indication": True}, ClinicalContext(indication="Question 5")),
    ],
)
def test_a_model_is_given_only_what_it_reads(options, expected):
    assert timeline(**options).context("f5", "f4") == expected


def test_no_sample_has_its_own_report_as_context_and_a_reversed_one_has_neither():
    known = timeline(**EVERYTHING)
    forward = forward_samples(PAIRS, REPORTS, "train", True, known.study)
    assert [sample.study.context.prior_report for sample in forward] == [None, None, "Report 4", None, None, "Report 7"]
    backward = reversed_samples(PAIRS, pd.DataFrame({"study_id": ["5"], "text": ["x"], "accepted": [True]}), known)
    assert backward == [(("f4", "f5", ClinicalContext(9.0)), "x", "")]


def fingerprint(predictor, compared):
    """In place of each report, a number that depends on all that the decoder is given."""
    return [Report(f"{one[:, 0].sum():.3f}", False) for one in predictor._decoder_inputs(*compared[:2]).tokens]


def test_rrg_and_the_controls_are_told_nothing_of_the_true_prior(tmp_path, monkeypatch):
    predictor = Predictor(tiny_bundle(tmp_path, **EVERYTHING), ALONE.device, Decoding(batch_size=2))
    monkeypatch.setattr(predictor, "generate", partial(fingerprint, predictor))
    runner, known = PairRunner(predictor, NoiseFilms().read, ALONE), timeline(**EVERYTHING)
    predictions, controls = generate_reports(runner, PAIRS.merge(REPORTS, on="study_id"), known)
    written = pd.concat([predictions.rename(columns={"task": "control"}), controls]).set_index(["control", "study_id"])
    features = dict(zip(IMAGES["image_id"], predictor.encode(NoiseFilms().read(IMAGES["image_id"])), strict=True))

    def see(*study):
        return predictor.compare([Study(*study)], features)

    expected = {
        "lrrg": see("f5", "f4", known.context("f5", "f4")),
        "rrg": see("f5", None, ClinicalContext(indication="Question 5")),
        "swapped": see("f4", "f5", ClinicalContext(9.0, indication="Question 5")),
        "same_image": see("f5", "f5", ClinicalContext(9.0, indication="Question 5")),
    }
    assert (
        len({predictor.generate(tokens)[0].text for tokens in (*expected.values(), see("f5", "f4", NO_CONTEXT))}) == 5
    )
    for name, tokens in expected.items():
        assert written.loc[(name, "5"), "prediction"] == predictor.generate(tokens)[0].text

    labels = PAIRS.query("study_id == '5'").assign(finding="edema", direction="stable", origin="manifest")
    answers = classify_labels(runner, "zero_shot", labels, known).set_index("setting")["stable"]
    for setting, name in (("zero_shot", "lrrg"), ("swapped", "swapped")):
        assert answers[setting] == pytest.approx(predictor.classify(expected[name])[0, 1, 1], abs=1e-5)
