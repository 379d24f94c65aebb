import datetime
import json
from dataclasses import asdict, replace
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import mrid
from mrid.cli.app import app
from mrid.inference.priors import Prior, arrange
from mrid.model.inputs import ClinicalContext
from tests.tiny import EVERYTHING, tiny_bundle
from tests.use import save_model, write_film


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("priors")
    tiny_bundle(folder / "encoder", **EVERYTHING).save(folder / "model")
    for name in ("now", "march", "january"):
        write_film(folder / f"{name}.png")
    return folder


def test_dates_put_the_priors_in_order(tmp_path):
    priors = [Prior("old", "2024-01-01", "Old."), Prior("new", datetime.date(2024, 3, 1), "Findings: Edema.")]
    assert arrange(priors, datetime.datetime(2024, 3, 2, 12), "Cough") == (
        [Path("new"), Path("old")],
        ClinicalContext(1.5, (("earlier 0", 61.5),), "Edema.", "Cough"),
    )
    undated = [write_film(tmp_path / f"{name}.png") for name in "ba"]
    assert arrange(undated, None, None) == (undated, ClinicalContext(earlier=(("earlier 0", None),)))


@pytest.mark.parametrize(
    ("dates", "date", "message"),
    [
        (["2024-01-01", None], "2024-02-01", "for every prior"),
        (["2024-01-01"], None, "for the film"),
        (["2024-03-01"], "2024-02-01", "must be earlier"),
        (["2024-02-01"], "2024-02-01", "must be earlier"),
        (["2024-01-01", "2024-01-01"], "2024-02-01", "no two at the same time"),
        (["01/02/2024"], "2024-02-01", "Write dates as"),
        (["2024-01-01T10:00Z"], "2024-02-01", "time zone"),
    ],
)
def test_doubtful_dates_are_refused(dates, date, message):
    with pytest.raises(mrid.MridError, match=message):
        arrange([Prior("film", one) for one in dates], date, None)


def test_the_command_the_api_and_a_manifest_agree_and_each_input_counts(folder, monkeypatch):
    monkeypatch.chdir(folder)
    model, march = mrid.load("model"), Prior("march.png", "2024-03-01", "Edema is improved.")
    priors, given = [Prior("january.png", "2024-01-01"), march], {"date": "2024-03-05", "indication": "Pneumonia"}
    whole = model.predict("now.png", priors, **given)
    for fewer in (
        model.classify("now.png", march, **given),
        model.classify("now.png", priors, **given | {"date": "2025-03-05"}),
        model.classify("now.png", priors, **given | {"indication": None}),
        model.classify("now.png", [priors[0], Prior("march.png", "2024-03-01")], **given),
    ):
        assert abs(fewer["edema"]["stable"] - whole.progression["edema"]["stable"]) > 1e-5

    Path("march.txt").write_text(march.report)
    command = (
        "predict now.png --date 2024-03-05 --prior january.png --prior-date 2024-01-01 --prior march.png "
        "--prior-date 2024-03-01 --prior-report march.txt --indication Pneumonia --model model --json"
    )
    assert json.loads(CliRunner().invoke(app, command, catch_exceptions=False).stdout) == asdict(whole)

    reports = ["", march.report, "Indication: Pneumonia\nFindings: The answer."]
    rows = {"image": ["january.png", "march.png", "now.png"], "date": ["2024-01-01", "2024-03-01", "2024-03-05"]}
    pd.DataFrame({"patient_id": "p", **rows, "report": reports}).to_csv("films.csv", index=False)
    last = model.predict_manifest("films.csv").iloc[-1]
    assert last["edema_stable"] == pytest.approx(whole.progression["edema"]["stable"], abs=2e-6)
    assert model.explain("now.png", "march.png").as_given.prediction == model.predict("now.png", "march.png")


def test_the_papers_model_says_what_it_cannot_read(folder, tmp_path):
    model, now = mrid.load(save_model(tmp_path / "model")), folder / "now.png"
    priors = [Prior(folder / "january.png", "2024-01-01"), Prior(folder / "march.png", "2024-03-01", "Edema.")]
    with pytest.warns(mrid.MridWarning, match="not trained to read") as cautions:
        found = model.predict(now, priors, date="2024-03-05", indication="Cough")
    assert sum("not trained to read" in one for one in found.cautions) == 4
    assert found.cautions == [str(one.message) for one in cautions]
    assert replace(found, cautions=[]) == replace(model.predict(now, folder / "march.png"), cautions=[])
