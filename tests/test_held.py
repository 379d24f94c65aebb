"""The Python API gives the same answers for what users hold in memory as for the files."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

import mrid
from mrid.cli.app import app
from tests.tiny import HEADS
from tests.use import save_model, write_film

TRUE = ["The left effusion has increased.", 'No edema, "as before".\nThe lungs are clear.']
WRITTEN = ["The left effusion has decreased.", "The lungs are clear."]
QUICK = {"meteor": False, "resamples": 20}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return mrid.load(save_model(tmp_path_factory.mktemp("held") / "model", heads=HEADS))


def pixels(file):
    return np.asarray(Image.open(file))


@pytest.mark.parametrize(
    "hold",
    [
        Image.open,
        pixels,
        lambda file: io.BytesIO(file.read_bytes()),
        lambda file: Image.open(file).convert("RGB"),
        lambda file: np.dstack([pixels(file)] * 3),
        lambda file: pixels(file)[..., None],
        lambda file: pixels(file).astype(np.uint16) * 16,
        lambda file: pixels(file) / 255,
        lambda file: Image.fromarray(pixels(file).astype(np.int32) - 1000),
    ],
)
def test_an_image_in_memory_is_read_as_its_file(model, tmp_path, hold):
    files = write_film(tmp_path / "current.png"), write_film(tmp_path / "prior.png")
    current, prior = map(hold, files)
    expected = model.embed(*files)
    assert model.embed(current, prior) == pytest.approx(expected, abs=2e-3)
    assert model.embed(prior, current) != pytest.approx(expected, abs=2e-2)
    assert model.predict(current, [mrid.Prior(prior)]).findings == pytest.approx(
        model.predict(*files).findings, abs=0.02
    )


def test_an_open_dicom_file_is_still_held_to_its_header(model, tmp_path):
    now, before = (write_film(tmp_path / f"{name}.dcm", PatientID=name) for name in "ab")
    with now.open("rb") as current, before.open("rb") as prior, pytest.raises(mrid.MridError, match="two different"):
        model.predict(current, prior)


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (None, "type NoneType"),
        (7, "type int"),
        (b"\x89PNG", "type bytes"),
        (torch.zeros(9, 9), "type Tensor"),
        (io.StringIO("a"), "opened with 'rb'"),
        (io.BytesIO(b"text"), "not a JPEG, PNG or DICOM"),
        (np.zeros((3, 40, 40)), r"shape is \(3, 40, 40\)"),
        (np.zeros((0, 0)), "Cannot read"),
        (np.full((9, 9), np.nan), "finite numbers"),
        (np.zeros((9, 9), np.uint8), "blank"),
    ],
)
def test_anything_else_is_refused_by_name(model, image, message):
    with pytest.raises(mrid.MridError, match=message):
        model.predict(image)


def test_other_arguments_of_the_wrong_type_are_refused(model):
    film = np.eye(9)
    for call in (
        lambda: model.predict(film, 3),
        lambda: model.predict(film, indication=3),
        lambda: model.explain(film, [film]),
        lambda: model.embed_text(None),
        lambda: model.predict_manifest({}),
        lambda: mrid.load(7),
        lambda: mrid.label([None]),
        lambda: mrid.score(1, 2),
    ):
        with pytest.raises(mrid.MridError, match="cannot be of the type"):
            call()


def test_a_manifest_may_be_a_dataframe(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = [write_film(tmp_path / f"{name}.png").name for name in "abc"]
    frame = pd.DataFrame({"patient_id": [1, 1, 2], "image": names, "date": ["2020-01-02", "2020-02-01", None]})
    frame.to_csv("manifest.csv", index=False)
    held = frame.assign(date=pd.to_datetime(frame["date"]), patient_id=[1.0, 1.0, 2.0]).set_index("patient_id")
    pd.testing.assert_frame_equal(model.predict_manifest(held), expected := model.predict_manifest("manifest.csv"))
    assert expected["gap_days"].max() == 30


def test_score_and_label_give_what_the_commands_print(tmp_path):
    frames = [pd.DataFrame({"study_id": [0, 1], "report": texts}) for texts in (TRUE, WRITTEN)]
    files = [str(tmp_path / name) for name in ("true.csv", "written.csv")]
    for frame, file in zip(frames, files, strict=True):
        frame.to_csv(file, index=False)
    scores = json.loads(CliRunner().invoke(app, ["score", *files, "--json", "--no-meteor", "--resamples=20"]).stdout)
    labels = [json.loads(line) for line in CliRunner().invoke(app, ["label", files[0]]).stdout.splitlines()]
    assert labels[0]["changes"][0]["direction"] == "worsening" and scores["change_f1"] == 0
    opened = [io.StringIO(frame.to_csv(index=False)) for frame in frames]
    for given in (frames, files, opened, (TRUE, WRITTEN), (pd.Series(TRUE), pd.Series(WRITTEN)[::-1])):
        assert mrid.score(*given, **QUICK) == scores
        assert mrid.label(given[0]) == labels


def test_a_lone_report_is_not_quoted_as_a_missing_path():
    with pytest.raises(mrid.MridError, match="in a list") as error:
        mrid.label(TRUE[0] * 50)
    assert "effusion" not in str(error.value)


SORTED = pd.DataFrame({"study_id": [0, 1, 2], "report": [*TRUE, "Mild edema is new."]}).sort_values("report")
STACKED = pd.concat([SORTED[:1].reset_index(), SORTED[1:].reset_index()])["report"]
IN_ORDER = SORTED["report"].tolist()


@pytest.mark.parametrize(
    "given",
    [
        (SORTED["report"], IN_ORDER),
        (SORTED, IN_ORDER),
        (SORTED.assign(study_id=["c", "a", "b"]), tuple(IN_ORDER)),
        (pd.concat([SORTED, SORTED]), IN_ORDER),
        (IN_ORDER, SORTED["report"]),
        (STACKED, IN_ORDER),
        (STACKED, STACKED),
        (SORTED["report"].sort_index(), SORTED["report"]),
        (SORTED["report"], SORTED["report"].sort_index().rename_axis("study_id")),
    ],
)
def test_a_list_is_paired_by_position_and_a_named_index_by_id(given):
    scored = mrid.score(*given, **QUICK)
    assert (scored["cohort"]["count"], scored["rouge_l"]) == (3, 1)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ((SORTED["report"], pd.Series(IN_ORDER)), "index of predictions is row numbers"),
        ((SORTED, pd.Series(IN_ORDER)), "index of predictions is row numbers"),
        ((pd.Series(IN_ORDER), SORTED["report"]), "index of references is row numbers"),
        ((pd.Series(IN_ORDER), SORTED), "index of references is row numbers"),
        ((SORTED, IN_ORDER[:2]), "predictions has 2 reports, and references has 3"),
        ((IN_ORDER, SORTED, SORTED.sort_index()), "not all in one order"),
    ],
)
def test_reports_that_could_be_paired_in_two_ways_are_refused(given, message):
    with pytest.raises(mrid.MridError, match=message):
        mrid.score(*given, **QUICK)
