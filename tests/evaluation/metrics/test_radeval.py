"""RadEval's scores in `mrid.score`: for real with BERTScore, and with a stand-in for the metrics with large models."""

import json
import sys
from importlib.util import find_spec
from types import SimpleNamespace

import pandas as pd
import pytest
from huggingface_hub import get_session
from typer.testing import CliRunner

import mrid
from mrid.cli.app import app
from mrid.errors import MridError
from mrid.evaluation.metrics import radeval

TRUE = ["Edema has improved.", "No pneumothorax.", "No pneumothorax.", "Small left effusion."]
WRITTEN = ["The edema is better.", "No pneumothorax.", "No pneumothorax.", ""]


def stand_in(monkeypatch, answer):
    def evaluator(metrics, per_sample, show_progress):
        print("Using device: cpu")
        return answer

    for name in ("radeval", "RadEval"):
        monkeypatch.setitem(sys.modules, name, SimpleNamespace(RadEval=evaluator))
    monkeypatch.setattr(radeval, "find_spec", bool)
    monkeypatch.setattr(radeval, "version", lambda _: "2.2.1")


def test_radcliq_is_given_both_ways_up_and_the_protocol_names_its_models(monkeypatch, tmp_path):
    stand_in(monkeypatch, lambda refs, hyps: {"radcliq_v1": [0.5 if text else 3.5 for text in hyps]})
    monkeypatch.chdir(tmp_path)
    for name, texts in {"true": TRUE, "written": WRITTEN}.items():
        pd.DataFrame({"report": texts}).to_csv(f"{name}.csv", index_label="study_id")
    line = "score true.csv written.csv true.csv --radeval radcliq --per-study rows.csv --latex t.tex --no-meteor --json"
    written, true = json.loads(CliRunner().invoke(app, line, catch_exceptions=False).stdout)["systems"].values()
    assert (written["radcliq"], written["inverse_radcliq"], true["inverse_radcliq"]) == (1.25, 0.8, 2)
    assert true["differences"]["radcliq"]["value"] == -0.75
    assert written["protocol"]["radeval"].startswith("RadEval 2.2.1; radcliq: RadCliQ-v1, from radgraph")
    assert "RadEval 2.2.1" in (tmp_path / "t.tex").read_text()
    assert pd.read_csv("rows.csv").query("system == 'written'")["radcliq"].tolist() == [0.5, 0.5, 0.5, 3.5]


def test_a_radcliq_near_zero_has_no_inverse(monkeypatch):
    stand_in(monkeypatch, lambda refs, hyps: {"radcliq_v1": [-1, -1, 1, 2] * (len(refs) // 4)})
    scored = mrid.score(
        *([f"{text} Film {n}." for n in range(3) for text in side] for side in (TRUE, WRITTEN)),
        radeval="radcliq",
        meteor=False,
    )
    assert scored["radcliq"] == 0.25 and "inverse_radcliq" in scored["left_out"].keys() - scored["metrics"]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda refs, hyps: {"green": [1 for text in hyps if text]}, "each report one green score"),
        (lambda refs, hyps: {"green": [1, 1, 1, None]}, "each report one green score"),
        (lambda refs, hyps: int(refs[0]), "stopped with ValueError"),
    ],
)
def test_a_failure_is_never_a_score_and_quotes_no_report(monkeypatch, answer, message):
    stand_in(monkeypatch, answer)
    with pytest.raises(MridError, match=message) as error:
        mrid.score(TRUE, WRITTEN, radeval="green", meteor=False)
    assert "Edema" not in str(error.value)


def test_without_the_extra_the_message_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr(radeval, "find_spec", lambda _: None)
    with pytest.raises(MridError, match=r"\.\[radeval\]"):
        mrid.score(TRUE, WRITTEN, radeval="radgraph")


@pytest.fixture
def _real_radeval(monkeypatch):
    if not find_spec("radeval"):
        pytest.skip("needs the radeval extra")
    monkeypatch.setattr("nltk.download", lambda *_, **__: True)  # RadEval fetches a tokenizer that these do not use.


@pytest.mark.slow
@pytest.mark.usefixtures("_real_radeval")
@pytest.mark.parametrize("name", ["radgraph", "radcliq", "green"])
def test_a_large_metric_gets_as_far_as_fetching_its_model(name, monkeypatch, tmp_path):
    """RadEval 2.2.1 alone cannot import its own RadGraph."""

    def refuse(*_, **__):
        raise RuntimeError("asked the hub")

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(type(get_session()), "send", refuse)
    with pytest.raises(MridError, match=r"asked the hub|Can't load the configuration of 'StanfordAIMI"):
        radeval.RadEvalScorer([name], TRUE)


@pytest.mark.slow
@pytest.mark.usefixtures("_real_radeval")
def test_bertscore_equals_radevals_own():
    from radeval import RadEval

    scored = mrid.score(TRUE, {"written": WRITTEN, "perfect": TRUE}, radeval="bertscore", meteor=False)
    written, perfect = scored["systems"].values()
    own = RadEval(metrics=["bertscore"], show_progress=False)(refs=TRUE, hyps=WRITTEN)["bertscore"]
    assert (written["bertscore"], perfect["bertscore"]) == pytest.approx((own, 1), abs=1e-4)
    assert perfect["differences"]["bertscore"]["value"] == pytest.approx(1 - own, abs=1e-4)
    assert "distilbert-base-uncased" in written["protocol"]["radeval"]
