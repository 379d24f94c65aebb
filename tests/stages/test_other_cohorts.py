"""`mrid evaluate` and `model.start_from`, from one tiny model that the pipeline's stages trained."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image, ImageOps

import mrid
from mrid.bundle.bundle import Bundle
from mrid.cli.models import evaluate
from mrid.errors import MridError
from mrid.files import read_json, write_json
from mrid.images.decode import read_image
from mrid.images.store import ImageStore
from mrid.project.repository import copy_template
from mrid.project.settings import preset_params, preset_text, rewrite
from mrid.training.start_from import inherited_values, with_parent
from mrid.workspace import Workspace
from tests.cohorts import UNTRAINED, cohort_rows, quick_params, run_project, write_cohort
from tests.project.test_fingerprints import changed, fingerprints

pytestmark = [
    pytest.mark.usefixtures("no_heat_maps"),
    pytest.mark.xdist_group("other_cohorts"),
    pytest.mark.filterwarnings("ignore::mrid.MridWarning"),
]

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format_1"
TRAINING = ("build_timeline", "encode_images", "stage1", "stage2", "stage3", "stage4")
SCORING = ("build_labels", "published_cohorts", "generate", "classify", "evaluate", "final_model")
FIRST, SECOND = cohort_rows("a", ["edema", "pneumothorax"]), cohort_rows("b", ["edema", "bibasal atelectasis"])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A folder with the cohort `first` and a `project` that was trained on it."""
    folder = tmp_path_factory.mktemp("trained")
    manifest = write_cohort(folder / "first", FIRST)
    additions = {"model.intervals": True, "findings.state_tokens": True}
    run_project(folder / "project", manifest, (*UNTRAINED, *TRAINING, *SCORING), additions)
    return folder


@pytest.fixture
def model(trained, tmp_path):
    return shutil.copytree(trained / "project/models/final", tmp_path / "model")


def evaluated(manifest, model, output, **options):
    evaluate(manifest, output, str(model), meteor=False, device="cpu", **options)
    return read_json(output / Workspace.evaluation)


def test_evaluate_gives_the_pipelines_numbers_controls_and_intervals(trained, model, tmp_path, capsys):
    ours = evaluated(trained / "first", model, tmp_path / "out", split="val")
    project = trained / "project"
    assert read_json(tmp_path / "out/metrics.json") == read_json(project / Workspace.metrics)
    theirs = read_json(project / Workspace.evaluation)
    assert ours["progression"] and ours["findings"] and "constant_change" in ours["reports"]["lrrg"]["controls"]
    assert ours | {"protocol": 0} == theirs | {"protocol": 0}
    assert "own training split" in ours["protocol"]["constant_reports"]

    caution = "4 of the 4 patients were in the model's validation split"
    public, private = ((tmp_path / "out/reports" / kind / "index.html").read_text() for kind in ("public", "private"))
    assert caution in capsys.readouterr().err and caution.replace("'", "&#39;") in public
    assert "data:image" in private and "data:image" not in public


@pytest.mark.slow
def test_every_patient_is_scored_without_a_split_and_the_results_stay_private(model, tmp_path):
    subprocess.run(["git", "init", "--quiet"], cwd=tmp_path, check=True)
    manifest, output = write_cohort(tmp_path / "second", SECOND[:12].drop(columns="split")), tmp_path / "out"
    (tmp_path / "second/b0v0.png").chmod(0o600)
    scored = evaluated(manifest, model, output)
    assert (scored["split"], scored["reports"]["rrg"]["cohort"]["patients"]) == ("test", 4)
    assert (
        "scored reports themselves" in scored["protocol"]["constant_reports"] and "cautions" not in scored["protocol"]
    )
    assert "constant" in scored["reports"]["lrrg"]["controls"]
    assert not any(file.stat().st_mode & 0o077 for file in (output, output / Workspace.predictions))
    assert not subprocess.check_output(["git", "status", "--porcelain", "out"], cwd=tmp_path)

    (output / "reports/mine.txt").write_text("mine")
    with pytest.raises(MridError, match="trained on 3 of the 3 films"):
        evaluated(write_cohort(tmp_path / "first", FIRST[:3]), model, output)
    assert read_json(output / Workspace.evaluation) == scored
    again = evaluated(write_cohort(tmp_path / "second", SECOND[:6].assign(split="test")), model, output)
    assert again["reports"]["rrg"]["cohort"]["patients"] == 2 and (output / "reports/mine.txt").read_text() == "mine"


@pytest.mark.slow
def test_a_projects_phantom_is_scored_as_the_phantom_with_its_own_test_labels(model, tmp_path):
    run_project(tmp_path / "project", "phantom", ["phantom"], {"phantom.patients": 40})
    scored = evaluated(tmp_path / "project" / Workspace.phantom, model, tmp_path / "out", split="test")
    assert scored["source"] == "phantom" and scored["sentences"]
    assert read_json(tmp_path / "out" / Workspace.labels_summary)["splits"]["test"]["origin"] == "ms_cxr_t"


def test_python_evaluates_a_cohort_without_leaving_its_working_folder(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_cohort(tmp_path / "second", SECOND[:6].drop(columns="split"))
    metrics, cautions = mrid.evaluate("second/manifest.csv", "out", "model", meteor=False, device="cpu")
    assert metrics == read_json(tmp_path / "out/metrics.json") and (metrics["split"], cautions) == ("test", [])
    assert {path.name for path in tmp_path.iterdir()} == {"model", "second", "out"}


def test_unfamiliar_films_are_scored_and_counted(model, tmp_path):
    manifest = write_cohort(tmp_path / "second", SECOND[:6].drop(columns="split"))
    for film in (tmp_path / "second").glob("b0v[01].png"):
        ImageOps.expand(Image.open(film), 9, 255).save(film)
    scored = evaluated(manifest, model, tmp_path / "out")
    assert (scored["unfamiliar_films"], scored["reports"]["rrg"]["cohort"]["count"]) == (2, 6)
    assert "2 of the 6 films are unlike" in scored["protocol"]["cautions"]


def test_the_pipelines_predictions_are_scored_again_by_patient(trained):
    scored = mrid.score(*[trained / "project" / Workspace.predictions] * 2, meteor=False)
    assert (scored["cohort"]["count"], scored["cohort"]["patients"]) == (8, 4)
    assert "over patients" in scored["protocol"]["intervals"]


def test_a_cohort_of_labels_is_scored_with_cautions_about_wording_and_blanks(model, tmp_path):
    rows = SECOND[:6].drop(columns=["split", "report"]).assign(findings=["edema", "", "pneumothorax"] * 2)
    cautions = evaluated(write_cohort(tmp_path / "second", rows), model, tmp_path / "out")["protocol"]["cautions"]
    assert "labels and no reports" in cautions and "2 studies were taken as normal" in cautions


def test_a_training_film_is_known_under_any_name_and_format(trained, model, tmp_path):
    manifest = write_cohort(tmp_path / "second", SECOND[:6].drop(columns="split"))
    wide = np.asarray(Image.open(trained / "first/a3v1.png"), np.uint16) * 257
    Image.fromarray(wide).save(tmp_path / "second/b1v2.png")
    with pytest.raises(MridError, match="trained on 1 of the 6 films") as raised:
        evaluated(manifest, model, tmp_path / "out")
    listing = Path(str(raised.value).partition("listed in ")[2].partition(". ")[0])
    assert pd.read_csv(listing).to_numpy().tolist() == [["b1", "b1v2.png"]]
    assert not (tmp_path / "out/metrics.json").exists()
    assert mrid.load(model, device="cpu").predict_manifest(manifest)["split"].tolist() == [""] * 3 + ["train"] * 3


def save_again(original, copy):
    Image.open(original).resize((140, 120)).save(copy, "JPEG", quality=90)


def test_training_films_that_were_resized_and_compressed_are_refused(trained, model, tmp_path):
    manifest = write_cohort(tmp_path / "second", SECOND[:6].drop(columns="split"))
    for visit in range(3):
        save_again(trained / f"first/a3v{visit}.png", tmp_path / f"second/b1v{visit}.png")
    with pytest.raises(MridError, match="trained on 3 of the 6 films to be scored, or on copies"):
        evaluated(manifest, model, tmp_path / "out")


@pytest.mark.parametrize(("others", "name"), [(0, "val"), (3, "partly_val")])
def test_the_models_validation_films_are_never_called_a_test(model, tmp_path, others, name):
    rows = pd.concat([FIRST.query("split == 'val'")[:6], SECOND[:others]]).assign(split="test")
    scored = evaluated(write_cohort(tmp_path / "second", rows), model, output := tmp_path / "out")
    assert scored["split"] == read_json(output / "metrics.json")["split"] == name
    assert scored["progression"] and scored["reports"]["rrg"]["cohort"]["count"] == len(rows)
    latex = "".join((output / f"reports/public/table{number}.tex").read_text() for number in (2, 3))
    assert f"({name}, n=" in latex.replace("\\_", "_") and "(test," not in latex and "(paper)" not in latex


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (SECOND, {}, "patients in train and val and test. Choose --split val or test or all"),
        (SECOND[:6], {"split": "val"}, "patients in train. Choose --split all"),
        (SECOND[:6].drop(columns="day_offset").assign(date=["1/2/2020", "3/4/2020"] * 3), {}, "--date-order"),
        (SECOND[:6], {"lexicon": FORMAT_1 / "lexicon"}, "findings are not the lexicon's"),
    ],
)
def test_a_doubtful_request_is_refused_before_anything_is_written(model, tmp_path, rows, options, message):
    with pytest.raises(MridError, match=message):
        evaluated(write_cohort(tmp_path / "second", rows), model, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_folder_that_is_not_an_evaluation_is_left_alone(trained, model):
    with pytest.raises(MridError, match="neither empty nor an earlier evaluation"):
        evaluated(trained / "first", model, model, split="test")


@pytest.mark.parametrize("name", ["context", "no_prior"])
@pytest.mark.slow
def test_format_1_reads_each_film_as_predict_does_and_says_that_it_cannot_tell(name, tmp_path):
    manifest, model = write_cohort(tmp_path / "second", SECOND[:6]), FORMAT_1 / "bundles" / name
    scored = evaluated(manifest, model, tmp_path / "out")
    assert "too old to list its training films" in scored["protocol"]["cautions"]
    assert ("lrrg" in scored["reports"]) == (name != "no_prior")
    written = (
        pd.read_parquet(tmp_path / "out" / Workspace.predictions).drop_duplicates("study_id").sort_values("study_id")
    )
    assert (
        written["prediction"].tolist() == mrid.load(model, device="cpu").predict_manifest(manifest)["report"].tolist()
    )


def test_a_child_keeps_what_its_parent_knew_adds_what_is_new_and_names_its_lineage(model, tmp_path):
    config = read_json(model / "config.json")
    write_json(model / "config.json", config | {"record": config["record"] | {"source": "phantom"}})
    other_sizes = {"images.size": 80, "images.crop": 64, "model.width": 48, "stage0.epochs": 1}
    start = {"model.start_from": str(model), "findings.learning_rate": 1e-9, **other_sizes}
    manifest, project = write_cohort(tmp_path / "second", SECOND), tmp_path / "project"
    params = run_project(project, manifest, UNTRAINED, start)
    parent, child = Bundle.load(model), Bundle.load(project / Workspace.initial_model)

    assert (child.images, child.network.config.width, child.network.config.intervals) == (parent.images, 32, True)
    assert parent.heads.findings == ("edema", "pneumothorax")
    assert child.network.config.state_findings == ("edema", "atelectasis", "pneumothorax")
    before, after = parent.load_image_encoder(), child.load_image_encoder()
    torch.testing.assert_close(after.backbone.state_dict(), before.backbone.state_dict())
    torch.testing.assert_close(after.heads.presence.weight[[0, 2]], before.heads.presence.weight)
    torch.testing.assert_close(child.network.dual.state_dict(), parent.network.dual.state_dict())
    torch.testing.assert_close(child.objective_weights, parent.objective_weights)
    assert len(child.tokenizer.encode("bibasal").ids) == 1 < len(parent.tokenizer.encode("bibasal").ids)
    assert (len(child.seen_films.train), len(child.seen_films.val), child.seen_films.is_complete) == (60, 24, True)

    final = project / Workspace.initial_model
    card = (final / "README.md").read_text()
    assert f"1. `{parent.weights_digest()}`: 30 training studies, 20 of them with a prior. Source: the phantom" in card
    assert "learned only there: pneumothorax." in card
    assert str(tmp_path) not in card + (final / "config.json").read_text()
    assert params.stage1.is_skipped and not params.stage2.is_skipped and params.train.learning_rate == 0.0005
    settled = {"images.size": 56, "model.width": 32, "stage0.epochs": 0, "stage1.epochs": 0}
    assert settled.items() <= inherited_values(quick_params(manifest, start), params).items()


@pytest.mark.slow
def test_a_frozen_encoder_keeps_its_heads_and_its_decoder_still_gets_states(model, tmp_path):
    start = {"model.start_from": str(model), "findings.enabled": False}
    run_project(tmp_path / "project", write_cohort(tmp_path / "second", SECOND), (*UNTRAINED, *TRAINING), start)
    child, weights = tmp_path / "project" / Workspace.trained_model, "image_encoder/heads.safetensors"
    assert (child / weights).read_bytes() == (model / weights).read_bytes()
    assert Bundle.load(child).heads == Bundle.load(model).heads


@pytest.mark.parametrize(("split", "how"), [("train", "trained"), ("val", "validated")])
def test_a_copy_of_a_film_that_the_parent_has_seen_cannot_be_tested_on(model, tmp_path, split, how):
    seen = FIRST[FIRST["split"] == split][:6].assign(split=["test"] * 3 + ["train"] * 3)
    manifest = write_cohort(tmp_path / "second", pd.concat([SECOND, seen]))
    for name in seen["image"]:
        save_again(manifest.with_name(name), manifest.with_name(name))
    with pytest.raises(MridError, match=f"{how} on 3 of the 27 films"):
        run_project(
            tmp_path / "project",
            manifest,
            ("source", "parse_reports", "pack_images", "build_pairs", "train_encoder"),
            {"model.start_from": str(model)},
        )
    assert not (tmp_path / "project" / Workspace.image_encoder).exists()


@pytest.mark.parametrize("name", ["demo", "paper"])
@pytest.mark.slow
def test_a_child_of_format_1_starts_with_its_parents_answers(name, tmp_path):
    parent, manifest = FORMAT_1 / "bundles" / name, write_cohort(tmp_path / "second", SECOND)
    start = {"model.start_from": str(parent), "model.vocabulary_size": 1}
    run_project(tmp_path / "project", manifest, UNTRAINED, start)
    child, films = tmp_path / "project" / Workspace.initial_model, sorted(manifest.parent.glob("b0v[01].png"))
    np.testing.assert_array_equal(*(mrid.load(one, device="cpu").embed(*films) for one in (parent, child)))
    bundle, store = Bundle.load(child), ImageStore(tmp_path / "project" / Workspace.images)
    np.testing.assert_array_equal(
        store.read([films[0].name])[0], read_image(films[0], bundle.images.size, equalize_all=False)
    )
    assert bundle.heads is None and not bundle.seen_films.is_complete


@pytest.mark.slow
def test_a_child_of_the_starter_model_starts_with_its_weights_and_its_own_familiar_films(tmp_path):
    manifest = write_cohort(tmp_path / "second", SECOND)
    run_project(tmp_path / "project", manifest, UNTRAINED, {"model.start_from": "starter"})
    parent, child = (
        mrid.load(one, device="cpu") for one in ("starter", tmp_path / "project" / Workspace.initial_model)
    )
    film = manifest.with_name("b0v0.png")
    np.testing.assert_allclose(parent.embed_text("Edema."), child.embed_text("Edema."), atol=1e-6)
    assert "pneumothorax" in child.predict(film).findings
    with pytest.raises(MridError, match="unlike"):
        parent.predict(film)


@pytest.mark.parametrize(
    ("value", "message"), [("absent", "there is no mrid model in"), ("models/final", "which this run would overwrite")]
)
def test_a_wrong_parent_is_refused_by_name(trained, monkeypatch, value, message):
    monkeypatch.chdir(trained / "project")
    with pytest.raises(MridError, match=f"model.start_from.*{message}"):
        with_parent(preset_params("smoke", {"model.start_from": value}), Workspace.here())


def test_a_replaced_parent_reruns_training_and_repacks_only_for_other_films(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(FORMAT_1 / "lexicon", model / "lexicon")
    saved = preset_params("smoke", {"model.start_from": "model"})
    copy_template(tmp_path)
    Workspace.params.write_text(rewrite(preset_text("demo"), saved)[0])
    assert with_parent(saved, Workspace.here()).data.lexicon == str(model / "lexicon")

    def rerun_after(change, *arguments):
        before = fingerprints(tmp_path)
        change(*arguments)
        return changed(before, fingerprints(tmp_path))

    training = {"check_weights", "label_findings", "train_encoder", "initialise"}
    assert rerun_after((model / "model.safetensors").write_text, "other") == training
    config = read_json(model / "config.json")
    config["images"]["equalize_all"] = False
    assert rerun_after(write_json, model / "config.json", config) >= {*training, "pack_images"}
