"""A project that an earlier mrid made, in today's hands."""

import json
import tarfile
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from mrid.cli.project import init, use
from mrid.errors import MridError
from mrid.params.loading import flatten, load_params, read_params
from mrid.project.repository import start_repository
from mrid.project.settings import preset_params, preset_text
from mrid.project.upgrade.project import REMOVED_IN_FORMAT_2, upgrade
from mrid.workspace import TEMPLATE, Workspace
from tests.fixtures.format_1.questions import FOLDER
from tests.projects import run, run_stages, stages_from


@pytest.fixture
def project(tmp_path, monkeypatch):
    with tarfile.open(FOLDER / "project.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


@pytest.mark.parametrize("under_dvc", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_it_names_the_upgrade_in_one_line_and_then_runs_to_metrics_with_its_values(project, under_dvc):
    start_repository(project)
    before = dict(flatten(read_params(Workspace.params)))
    for command in ("dvc repro", "mrid check", "mrid use demo", "mrid ablate 5"):
        output = run(project, command, succeeds=False)
        assert sum("mrid upgrade" in line for line in output.splitlines()) == 1 and "Traceback" not in output

    assert "model.difference_start=true" in run(project, "mrid upgrade")
    after = dict(flatten(load_params(Workspace.params).model_dump()))
    assert {key: value for key, value in before.items() if key not in REMOVED_IN_FORMAT_2}.items() <= after.items()
    assert (after["seed"], after["stage2.midm"], after["findings.enabled"]) == (7, 0.25, True)
    assert Workspace.pipeline.read_text() == (TEMPLATE / Workspace.pipeline).read_text()
    assert not (project / "stages").exists() and not list(project.glob("*before-upgrade*"))
    assert "up to date" in run(project, "mrid upgrade")

    run(project, f"dvc repro {'evaluate' if under_dvc else 'source'}")
    if not under_dvc:
        run_stages(stages_from("check_weights", "evaluate"))
    assert 0 <= json.loads(Workspace.metrics.read_text())["lrrg"]["bleu1"] <= 1
    assert (
        json.loads((Workspace.trained_model / "config.json").read_text())["record"]["parameters"]["stage2"]["midm"]
        == 0.25
    )


def test_a_project_of_format_2_keeps_its_values_and_its_model_and_pushes_only_models(tmp_path, monkeypatch):
    with tarfile.open(FOLDER.with_name("format_2") / "project.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path / "project")
    before = dict(flatten(read_params(Workspace.params)))
    assert "push: false" not in Workspace.pipeline.read_text()

    assert "model.comparison_start=false" in " ".join(upgrade())
    assert dict(flatten(read_params(Workspace.params))) == before | {
        "model.comparison_start": False,
        "findings.flatten": False,
        "model.decoder": None,
        "model.lora_rank": 16,
        "runtime.trackers": [],
    }
    assert read_params(Workspace.pipeline) == read_params(TEMPLATE / Workspace.pipeline)
    assert read_params(Workspace.pipeline)["stages"]["pack_images"]["outs"] == [{"data/images": {"push": False}}]
    run_stages("code", load_params(Workspace.params))
    assert (Workspace.code / "stage4").is_file() and upgrade() == []
    run_stages(stages_from("require_gpu", "evaluate"))
    assert 0 <= json.loads(Workspace.metrics.read_text())["lrrg"]["bleu1"] <= 1


def test_what_the_user_edited_is_kept_and_named(project):
    edited = (project / "stages/stage2.py").read_text() + "print('mine')\n"
    (project / "stages/stage2.py").write_text(edited)
    (project / "stages/stage3.py").write_bytes((project / "stages/stage3.py").read_bytes().replace(b"\n", b"\r\n"))
    pipeline = YAML().load(Workspace.pipeline)
    pipeline["stages"]["export"] = {"cmd": "python export.py", "deps": ["models/final"]}
    pipeline["stages"]["stage4"]["frozen"] = True
    pipeline["plots"] = ["mine.csv"]
    YAML().dump(pipeline, Workspace.pipeline)
    original = Workspace.pipeline.read_text()
    Workspace.params.write_text("# my note\n" + Workspace.params.read_text())

    notes = " ".join(upgrade())
    assert {file.name: file.read_text() for file in (project / "stages").iterdir()} == {"stage2.py": edited}
    assert (project / "dvc.yaml.before-upgrade-1").read_text() == original
    now = read_params(Workspace.pipeline)
    assert now["stages"]["export"]["cmd"] == "python export.py" and now["plots"] == ["mine.csv"]
    assert now["stages"]["stage4"]["frozen"]
    assert "count_findings" not in now["stages"] and Workspace.params.read_text().startswith("# my note\n")
    assert "Kept your stages/stage2.py. The pipeline no longer runs" in notes and "changed the stages stage4." in notes


@pytest.mark.parametrize("is_format_1", [True, False])
def test_an_outputs_options_stay_and_patient_data_is_held_back_even_in_the_users_own_stage(project, is_format_1):
    pipeline = YAML().load(Workspace.pipeline if is_format_1 else TEMPLATE / Workspace.pipeline)
    stages = pipeline["stages"]
    chosen = {"models/stage4": {"push": False}, "data/images": {"remote": "team"}, "data/scores": {"push": True}}
    for name, path in zip(("stage4", "pack_images", "evaluate"), chosen, strict=True):
        stages[name]["outs"][0] = {path: chosen[path]}
    stages["evaluate"]["metrics"] = [{"reports/metrics.json": {"cache": True}}]
    stages["my_report"] = dict(stages.pop("report"), cmd="python report.py", outs=["reports/private"], frozen=True)
    YAML().dump(pipeline, Workspace.pipeline)
    upgrade()
    now = read_params(Workspace.pipeline)["stages"]
    outputs = [entry for stage in now.values() for entry in (*stage["outs"], *stage.get("metrics", []))]
    chosen |= {"reports/metrics.json": {"cache": True}, "reports/private": {"push": False}}
    assert [path for path in chosen if {path: chosen[path]} not in outputs] == []
    assert upgrade() == []


def test_a_key_that_was_left_out_gets_the_default_that_it_had(project):
    Workspace.params.write_text("seed: 3\nstage2: {rg: 2}\nmodel: {width: 64}\n")
    upgrade()
    params = load_params(Workspace.params)
    assert (params.stage1.epochs, params.stage1.weights) == (15, {"mrm": 1, "midm": 1, "irc": 1})
    assert (params.stage2.epochs, params.stage2.weights) == (1, {"rg": 2})
    assert (params.model.width, params.model.image_encoder, params.images.crop) == (64, "facebook/dinov2-small", 224)
    assert not params.findings.enabled and not params.generate.unique_sentences


def test_a_stored_device_is_kept_until_the_user_changes_it_and_the_cpu_then_stays(project):
    def device_after(preset, *assignments, reset=False):
        use(preset, assignments=list(assignments), reset=reset)
        return load_params(Workspace.params).runtime.device

    released = preset_params("paper").model_dump(exclude={"findings", "plugins"})
    released["runtime"] = {"device": "auto", "activation_checkpointing": True}
    YAML().dump(released, Workspace.params)
    assert "Kept runtime.device=auto" in " ".join(upgrade())
    runtime = load_params(Workspace.params).runtime
    assert (runtime.device, runtime.activation_checkpointing) == ("auto", True)

    assert [device_after("paper"), device_after("paper", reset=True)] == ["auto", "cuda"]
    assert [device_after("demo"), device_after("gpu")] == ["auto", "cuda"]
    assert [device_after("gpu", "runtime.device=cpu"), device_after("demo"), device_after("paper")] == ["cpu"] * 3


def test_a_wrong_parameter_stops_it_before_anything_is_written(project):
    Workspace.params.write_text(Workspace.params.read_text().replace("beams:", "beems:"))
    before = {file: file.read_bytes() for file in project.rglob("*") if file.is_file()}
    with pytest.raises(MridError, match="beems"):
        upgrade()
    assert {file: file.read_bytes() for file in project.rglob("*") if file.is_file()} == before


def test_a_current_file_gets_back_a_deleted_key_and_keeps_its_plugins(project):
    text = preset_text("demo").replace("  beams: 3\n", "").replace("plugins: {}", "plugins: {a: {}, b: {c: 1}, d: }")
    Workspace.params.write_text(text)
    assert upgrade()[0] == "Added to params.yaml: generate.beams=3."
    assert load_params(Workspace.params).plugins == {"a": {}, "b": {"c": 1}, "d": None}


@pytest.fixture
def current(tmp_path, monkeypatch):
    """The `dvc.yaml` of a new project, to edit and save."""
    init(tmp_path / "new", preset="smoke")
    monkeypatch.chdir(tmp_path / "new")
    return YAML().load(Workspace.pipeline)


def save(pipeline):
    YAML().dump(pipeline, Workspace.pipeline)
    return Workspace.pipeline.read_text()


def test_a_pipeline_that_does_not_track_a_parameter_is_refused_until_it_is_upgraded(current):
    current["stages"]["train_encoder"]["params"].remove("findings.zoom")
    current["stages"]["retired"] = {"cmd": "python -m mrid.stage retired"}
    del current["stages"]["explain"]
    original = save(current)

    for command in ("dvc repro phantom", "mrid check"):
        assert "the stage train_encoder does not list findings.zoom" in run(Path.cwd(), command, succeeds=False)
    assert not Workspace.phantom.exists()

    assert upgrade()[2:] == ["Added the stages explain.", "Removed the stages retired, as they no longer exist."]
    assert Workspace.pipeline.read_text() == (TEMPLATE / Workspace.pipeline).read_text()
    assert Path("dvc.yaml.before-upgrade-1").read_text() == original
    assert upgrade() == []


def customise(stages):
    stages["stage4"]["frozen"] = True
    stages["stage2"]["params"].append({"mine.yaml": ["rate"]})
    stages["parse_reports"]["outs"] = [{"data/reports.parquet": {"remote": "team"}}]
    stages["my_report"] = dict(stages.pop("report"), cmd="python report.py")
    stages["each"] = {"foreach": [1, 2], "do": {"cmd": "echo ${item}"}}


@pytest.mark.parametrize(
    "params", [["data", "phantom"], [{"params.yaml": ["data.path", "phantom"]}], [{"params.yaml": None}]]
)
def test_edits_that_track_no_less_are_run_and_left_alone(current, params):
    customise(current["stages"])
    current["stages"]["phantom"]["params"] = params
    current["stages"]["stage4"]["params"] = ["seed"]
    original = save(current)
    run_stages("code", load_params(Workspace.params))
    assert (Workspace.code / "stage4").is_file()
    assert upgrade() == [] and Workspace.pipeline.read_text() == original


def test_an_upgrade_keeps_options_and_own_stages_and_names_what_it_drops(current):
    customise(current["stages"])
    current["stages"]["phantom"]["params"] = ["data.pa", "phantom"]
    current["stages"]["generate"]["cmd"] = "nice python -m mrid.stage generate"
    save(current)
    notes = " ".join(upgrade())
    stages = read_params(Workspace.pipeline)["stages"]
    assert stages["phantom"]["params"] == ["data.path", "phantom"] and stages["stage4"]["frozen"]
    assert stages["parse_reports"]["outs"] == [{"data/reports.parquet": {"remote": "team"}}]
    assert "report" not in stages and "kept your stages my_report, each" in notes
    assert "stage2 no longer has mine.yaml." in notes and "generate no longer has the command `nice" in notes
    assert "my_report" in run(Path.cwd(), "dvc dag --dot")


@pytest.mark.parametrize(
    ("text", "cause"), [("", "not a YAML mapping"), ("stages: [code]", "no stages"), ("stages: {mine: }", "stage mine")]
)
def test_a_broken_pipeline_stops_it_before_anything_is_written(current, text, cause):
    Workspace.pipeline.write_text(text)
    incomplete = Workspace.params.read_text().replace("\nseed:", "\n# seed:")
    Workspace.params.write_text(incomplete)
    with pytest.raises(MridError, match=cause):
        upgrade()
    assert (Workspace.pipeline.read_text(), Workspace.params.read_text()) == (text, incomplete)
