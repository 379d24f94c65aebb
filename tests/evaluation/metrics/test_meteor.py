import os

import pytest
from pycocoevalcap.meteor.meteor import Meteor as TheirMeteor

from mrid.evaluation.metrics import meteor
from mrid.evaluation.metrics.meteor import Meteor, java_problem, meteor_score
from mrid.evaluation.metrics.metric import clean
from mrid.evaluation.scorer import Scorer
from mrid.params.schema import EvaluateParams

needs_java = pytest.mark.skipif(java_problem() is not None, reason="METEOR needs Java")
# What pycocoevalcap gives for `awkward_pairs`. Its JVM takes seconds to start, so only the slow test asks it.
OVERALL = 0.2888083164
PER_REPORT = [0.455473378, 1.0, 0.2931903911, 0.1951219512, 0.0203045685, 1.0, 0.4066303114, 0.0273037543, 0.3689968926]


def cleaned(pairs):
    return [(clean(reference), clean(prediction)) for reference, prediction in pairs]


@needs_java
def test_scores_equal_pycocoevalcaps_on_awkward_text_in_a_german_locale(awkward_pairs, monkeypatch):
    for variable in ("JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS"):
        monkeypatch.setenv(variable, "-Duser.language=de -Duser.country=DE -Dfile.encoding=ISO-8859-1")
    monkeypatch.setenv("LC_ALL", "de_DE.ISO-8859-1")
    with Meteor() as jvm:
        counts = jvm.statistics(cleaned(awkward_pairs))
    assert meteor_score(counts) == pytest.approx(PER_REPORT, abs=1e-9)
    assert meteor_score(counts.sum(axis=0, keepdims=True)) == pytest.approx([OVERALL], abs=1e-9)


@needs_java
@pytest.mark.slow
def test_the_recorded_scores_are_pycocoevalcaps(awkward_pairs):
    sides = ({row: [pair[side]] for row, pair in enumerate(cleaned(awkward_pairs))} for side in (0, 1))
    overall, per_report = TheirMeteor().compute_score(*sides)
    assert [overall, *per_report] == pytest.approx([OVERALL, *PER_REPORT], abs=1e-9)


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (None, "no `java` on PATH"),
        ("exit 1", "`java -version` fails"),
        ('[ "$1" = -version ] || exit 137', "ended with status 137 after 0 of 1 reports"),
        ('[ "$1" = -version ] || exec /bin/sleep 60', "did not finish"),
    ],
)
def test_without_a_working_java_meteor_is_left_out_with_the_reason(script, reason, tmp_path, monkeypatch):
    if script:
        (tmp_path / "java").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "java").chmod(0o755)
    monkeypatch.setenv("PATH", os.fspath(tmp_path))
    if "finish" in reason:
        monkeypatch.setattr(meteor, "SECONDS_TO_START", 0)
    scorer = Scorer.from_params(EvaluateParams())
    statistics = scorer.measure({"model": [("Edema.", "Edema.")]})["model"]
    assert "meteor" not in statistics
    assert statistics["rouge_l"].tolist() == [[1]]
    assert reason in scorer.left_out["meteor"]


def test_reports_that_would_take_minutes_and_gigabytes_to_align_are_not_tried():
    scorer = Scorer.from_params(EvaluateParams())
    statistics = scorer.measure({"model": [("<b " * 6663,) * 2]})["model"]
    assert statistics["rouge_l"].tolist() == [[1]] and "repeat a word hundreds of times" in scorer.left_out["meteor"]
