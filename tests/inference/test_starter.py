"""The model that comes with the package, and what any model with operating points says and refuses."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image, ImageOps

import mrid
from mrid.cli.models import predict
from mrid.findings.calibration import _operating_points
from mrid.findings.decision import PredictedFindings
from mrid.findings.editor import StateCheck, follow_states, plain_report
from mrid.findings.states import NO_HEADS, FindingState
from mrid.inference.drafts import Report
from mrid.sources.phantom.patient import make_patient
from mrid.text.labeler import RuleLabeler
from mrid.text.labels import NOT_NORMAL, NOTHING_SEEN
from mrid.text.vocabulary import DIRECTIONS
from mrid.workspace import TEMPLATE
from tests.use import save_model

pytestmark = pytest.mark.filterwarnings("ignore::mrid.MridWarning")

FOLDER = TEMPLATE / "pipeline/mrid/starter"
HEADS = NO_HEADS.model_copy(update={"findings": ("edema", "no_finding"), "thresholds": {"no_finding": 0.6}})


@pytest.fixture(scope="module")
def starter():
    return mrid.load("starter", device="cpu")


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    """The current film and the prior. They are drawn, but look enough like real ones."""
    folder, patient = tmp_path_factory.mktemp("films"), make_patient(0, 2)
    for name, visit in zip(("prior.png", "current.png"), patient.visits, strict=False):
        patient.draw(visit, visit.frontal).save(folder / name)
    return folder / "current.png", folder / "prior.png"


def test_it_is_small_and_its_card_credits_nih_and_says_what_it_is_not():
    assert sum(file.stat().st_size for file in FOLDER.rglob("*") if file.is_file()) <= 15e6
    card = (FOLDER / "README.md").read_text()
    assert all(words in card for words in ("NIH Clinical Center", "no medical device", "Fifth reader"))


def test_it_is_the_default_only_where_there_is_no_final_model(films, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert mrid.load(device="cpu").predict(films[0]).findings
    save_model(tmp_path / "models/final")
    assert not mrid.load(device="cpu").predict(films[0]).findings


@pytest.mark.parametrize(
    "change",
    [
        lambda film: film.rotate(90),
        lambda film: film.rotate(180),
        ImageOps.invert,
        lambda film: film.resize((16, 16)),
        lambda film: ImageOps.expand(film, 20, 255),
        lambda film: Image.fromarray(np.random.default_rng(0).integers(256, size=(256, 256), dtype=np.uint8)),
    ],
)
def test_an_unfamiliar_film_is_refused_in_either_place(starter, films, change):
    changed = change(Image.open(films[0]))
    for pair, role in (((changed, films[0]), "current film"), ((films[0], changed), "prior")):
        with pytest.raises(mrid.MridError, match=f"The {role} is unlike .*: it.* --allow-unfamiliar"):
            starter.predict(*pair)


def test_a_manifest_keeps_its_row_and_allowing_it_gives_a_caution(starter, films, tmp_path):
    Image.open(films[0]).rotate(180).save(turned := tmp_path / "turned.png")
    rows = pd.DataFrame({"patient_id": "p", "image": map(str, [films[1], turned, films[0]]), "day_offset": range(3)})
    table = starter.predict_manifest(rows).set_index("image")
    assert "unlike" in table.loc[str(turned), "refused"] and table.loc[str(films[0]), "prior_image"] == str(films[1])

    lenient = mrid.load("starter", device="cpu", allow_unfamiliar=True)
    assert lenient.predict_manifest(rows)["warnings"].str.contains("unlike").tolist() == [False, True, True]
    with pytest.warns(mrid.MridWarning, match="unlike"):
        assert sum("unlike" in caution for caution in lenient.predict(turned).cautions) == 1


def test_a_film_against_itself_has_not_changed(starter, films):
    prediction = starter.predict(films[0], films[0])
    assert prediction.directions and all(ways["stable"] > 0.99 for ways in prediction.progression.values())
    assert all(ways["stable"] > 0.99 for ways in prediction.directions.values())
    assert not any(word in prediction.report.lower() for word in ("new", "resolved", "worsened", "improved"))


def test_the_terminal_the_table_and_python_give_the_same_directions(starter, films, capsys):
    prediction = starter.predict(*films)
    rows = pd.DataFrame({"patient_id": "p", "image": map(str, films), "day_offset": [1, 0]})
    row = starter.predict_manifest(rows).iloc[-1]
    in_table = {name: {way: row.get(f"{name}_{way}") for way in DIRECTIONS} for name in prediction.findings}
    in_table = {name: ways for name, ways in in_table.items() if pd.notna(ways["stable"])}
    assert 0 < len(in_table) < len(prediction.findings) - 3 and in_table.keys() == prediction.directions.keys()
    for name, ways in prediction.directions.items():
        assert in_table[name] == pytest.approx(ways, abs=1e-4) and prediction.progression.get(name, ways) == ways
    assert np.isfinite(row["edema_severity"])

    predict(films[0], [films[1]], "starter", as_json=True, device="cpu")
    assert json.loads(capsys.readouterr().out)["directions"] == prediction.directions
    name, ways = next(iter(prediction.directions.items()))
    numbers = prediction.findings[name], prediction.thresholds[name], *ways.values()
    assert [name, *(f"{one:.2f}" for one in numbers)] in map(str.split, repr(prediction).splitlines())


def test_a_rare_finding_gets_an_operating_point_at_which_it_is_stated():
    random = torch.Generator().manual_seed(0)
    chances = torch.rand(4000, 4, generator=random) ** 3 * torch.tensor([0.9, 0.25, 0.01, 1.0])
    truth = torch.bernoulli(chances, generator=random).long()
    points = _operating_points(chances.logit(), truth, ("common", "rare", "too_few", "no_finding"))
    assert points.keys() == {"common", "rare", "no_finding"}
    assert points["rare"] < 0.2 < 0.25 < points["common"] and points["no_finding"] == 0.5


@pytest.mark.parametrize(
    ("edema", "chance", "is_normal", "text"),
    [
        (FindingState("edema"), 0.05, True, NOTHING_SEEN),
        (FindingState("edema"), 0.05, False, NOT_NORMAL),
        (FindingState("edema", True), 0.2, False, "Possible edema."),
        (FindingState("edema", True, direction="worsening"), 0.2, False, "Possible new edema."),
        (FindingState("edema", True), 0.7, False, "Edema is present."),
        (FindingState("edema", False, None, "improving", True), 0.05, True, f"Edema has resolved. {NOTHING_SEEN}"),
    ],
)
def test_a_plain_report_says_what_the_model_believes(edema, chance, is_normal, text):
    predicted = PredictedFindings({"edema": chance}, {}, (edema, FindingState("no_finding", is_normal)))
    assert plain_report(predicted, HEADS).text.replace("pulmonary ", "").replace("Pulmonary e", "E") == text


@pytest.mark.parametrize(
    ("is_normal", "text"), [(True, "The chest is normal. No edema."), (False, f"{NOT_NORMAL} No edema.")]
)
def test_an_edited_report_calls_a_film_normal_only_if_the_heads_do(is_normal, text):
    report, states = Report("The chest is normal. No edema.", False), [FindingState("no_finding", is_normal)]
    follow_states([report], [StateCheck(RuleLabeler(), HEADS, states, has_prior=False)], lambda _: [])
    assert report.text == text


def test_the_package_lists_its_public_names():
    assert {"load", "score", "evaluate"} <= set(dir(mrid))


def test_it_reads_other_hospitals_films_and_refuses_side_views(starter, real_data):
    def refused(files):
        rows = pd.DataFrame({"patient_id": range(len(files)), "image": map(str, files)})
        return starter.predict_manifest(rows)["refused"].ne("").mean()

    assert refused(sorted(real_data.glob("hannover-covid-cxr/images/*"))[::4]) <= 0.05
    assert refused(sorted(real_data.glob("openi-laterals/*.jpg"))) >= 0.9
