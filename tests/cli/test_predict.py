import json
import shutil
import socket

import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from mrid.bundle.schema import PHANTOM_WARNING
from mrid.cli.app import app
from mrid.errors import MridError
from mrid.evaluation.published import COLUMNS
from mrid.evaluation.submissions import read_submission
from mrid.files import write_parquet
from mrid.images.pack import pack_images
from mrid.inference.cautions import CUT_SHORT
from mrid.inference.drafts import Report
from mrid.inference.predictor import Predictor
from mrid.project.settings import preset_params
from mrid.workspace import Workspace
from tests.projects import run_stages
from tests.tiny import IMAGES
from tests.use import DECODING, save_model, write_film, write_pair


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model(tmp_path / Workspace.final_model, source="phantom")
    write_pair(tmp_path)
    (tmp_path / "films.csv").write_text(
        "patient_id,study_id,image,day_offset,report\n1,=old,prior.jpg,0,Clear.\n1,007,current.png,1,New edema."
    )
    return tmp_path


def mrid(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def test_a_copied_bundle_with_no_network_writes_what_the_generate_stage_wrote(project, monkeypatch):
    films = {name: write_film(project / name) for name in ("a.png", "b.jpg", "c.dcm", "d.jpg")}
    pack_images(films, Workspace.images, IMAGES.size, max_unreadable=0, workers=1, resume_folder=project / "resume")
    names = list(films)
    priors = dict(zip(names[1:], names, strict=False))
    pairs = pd.DataFrame({"patient_id": "1", "study_id": names, "image_id": names, "split": "val"})
    earlier = pairs["study_id"].map(priors)
    write_parquet(Workspace.pairs, pairs.assign(prior_study_id=earlier, prior_image_id=earlier, gap_days=1.0))
    write_parquet(Workspace.reports, pairs[["study_id"]].assign(text="Clear."))
    write_parquet(Workspace.published / "cohorts.parquet", pd.DataFrame(columns=list(COLUMNS)))
    write_parquet(Workspace.timeline, pd.DataFrame())
    shutil.copytree(Workspace.final_model, Workspace.trained_model)
    run_stages("generate", preset_params("smoke", {f"generate.{key}": value for key, value in DECODING}))
    written = pd.read_parquet(Workspace.predictions)
    assert len(written) == 7
    assert written["prediction"].nunique() > 3

    shutil.copytree(Workspace.trained_model, "elsewhere")
    shutil.rmtree(Workspace.models)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("used the network"))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("used the network"))
    for row in written.itertuples():
        prior = f"--prior {priors[row.study_id]}" if row.task == "lrrg" else ""
        result = mrid(f"predict {row.study_id} {prior} --model elsewhere --json")
        assert json.loads(result.stdout)["report"] == row.prediction


def test_json_is_alone_on_standard_output_and_the_text_form_agrees(project):
    as_json, as_text = (mrid(f"predict current.png --prior prior.jpg {option}") for option in ("--json", ""))
    answer, lines = json.loads(as_json.stdout), as_text.stdout.splitlines()
    assert as_json.stderr == as_text.stderr == f"Warning: {PHANTOM_WARNING}\nWarning: {CUT_SHORT}\n"
    assert list(answer) == ["report", "progression", "findings", "directions", "cautions", "thresholds"]
    assert lines[0] == answer["report"]
    assert lines[4].split() == ["edema", *(f"{value:.2f}" for value in answer["progression"]["edema"].values())]


def test_a_manifests_table_is_scored_and_its_text_stays_text(project, monkeypatch):
    monkeypatch.setattr(Predictor, "generate", lambda _, compared: [Report("=Edema.", False)] * len(compared.studies))
    result = mrid("predict films.csv --output out/predictions.csv")
    assert PHANTOM_WARNING in result.stderr
    assert "Wrote 2 reports to out/predictions.csv, 1 of them with a prior." in result.stderr
    assert '"=' not in (project / "out/predictions.csv").read_text()
    read = read_submission(project / "films.csv", {"ours": project / "out/predictions.csv"})
    assert read.studies.join(read.systems["ours"]["prediction"]).reset_index().to_numpy().tolist() == [
        ["007", "New edema.", "1", "=Edema."],
        ["=old", "Clear.", "1", "=Edema."],
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict models/final/README.md", r"README\.md: it is not a JPEG, PNG or DICOM file"),
        ("predict current.png --prior gone.png", r"gone\.png: the file does not exist"),
        ("predict films.csv", "as in --output predictions.csv"),
        ("predict films.csv --output films.csv", "would overwrite the input"),
        ("predict films.csv --output out.csv --prior prior.jpg", "are for a single film"),
        ("predict current.png --output out.csv", "--output is for a"),
        ("explain current.png --prior prior.jpg --output prior.jpg", "would overwrite the input"),
        ("explain current.png --prior prior.jpg --output figure.docx", r"ends in \.png"),
    ],
)
def test_a_mistake_gets_one_line(project, line, message):
    with pytest.raises(MridError, match=message) as caught:
        mrid(line)
    assert "\n" not in str(caught.value)


def test_explain_prints_the_prediction_and_each_trial_and_draws_the_figure(project):
    result = mrid("explain current.png --prior prior.jpg")
    assert result.stdout.startswith(mrid("predict current.png --prior prior.jpg").stdout)
    trials = [line.split()[0] for line in result.stdout.splitlines()[-5:]]
    assert trials == ["reversed", "occluded", "shifted", "rotated", "brightened"]
    assert PHANTOM_WARNING in result.stderr
    with Image.open("explanation.png") as figure:
        assert figure.format == "PNG"
