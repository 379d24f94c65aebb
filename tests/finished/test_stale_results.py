"""DVC's shortcuts skip the stages that take fingerprints. No stage may then run, or be recorded, under an old one."""

import json
import shutil
from zipfile import ZipFile

import pandas as pd
import pytest
from ruamel.yaml import YAML
from safetensors.torch import load_file

import mrid
from mrid.files import read_json
from mrid.params.loading import read_params
from mrid.workspace import TEMPLATE, Workspace
from tests.projects import ALWAYS, forked, run, stages_run
from tests.reversal.llm.conftest import fake, start_fake  # noqa: F401
from tests.use import write_film

pytestmark = pytest.mark.xdist_group("finished")


def a_film(project):
    return next(project.glob(f"data/phantom/**/{pd.read_parquet(project / Workspace.pairs)['image_id'][0]}.jpg"))


def set_params(project, **blocks):
    params = YAML().load(project / "params.yaml")
    for block, values in blocks.items():
        params[block].update(values)
    YAML().dump(params, project / "params.yaml")


def test_the_released_guides_plugin_trains_and_no_shortcut_leaves_weights_from_code_that_is_gone(project):
    code = (TEMPLATE / "tests/fixtures/format_2/distance_plugin.py").read_text()
    (plugin := project / "plugins/distance.py").parent.mkdir()
    plugin.write_text(code)
    set_params(project, plugins={"distance": {"beta": 0.5}}, stage2={"distance": 0.1})

    def head_after(command, stages):
        output = run(project, command)
        assert stages_run(output) == stages and "continuing" not in output
        return tuple(
            load_file(project / "models/stage2/model.safetensors")["objectives.distance.head.weight"][0].tolist()
        )

    def edit(target):
        plugin.write_text(code.replace("1 - functional", f"{target} - functional"))

    committed = head_after("dvc repro -s stage2", ["stage2"])
    assert pd.read_csv(project / "reports/curves/stage2.csv")["distance"].gt(0).any()
    with pytest.warns(mrid.MridWarning, match="phantom"):  # the bundle needs no plugin
        assert mrid.load(project / "models/stage2").generate(a_film(project))

    heads = {committed}
    for target in (10, -10):
        edit(target)
        heads.add(head_after("dvc repro -sf stage2", ["stage2"]))
    plugin.write_text(code)
    assert head_after("dvc repro stage2", ALWAYS) == committed  # from DVC's cache of runs

    edit(0.5)  # DVC cannot see this until `code` runs
    assert head_after("dvc repro -s stage2", []) == committed
    heads.add(head_after("dvc repro stage2", [*ALWAYS, "stage2"]))
    assert len(heads) == 4


def test_a_single_stage_reads_the_lexicon_as_it_is_now_and_the_next_run_undoes_that(project):
    before = (project / Workspace.labels).read_bytes()
    (project / "words").mkdir()
    (project / "words/observations.toml").write_text('clinical = ["edema", "no_finding"]\nprogression = ["edema"]')
    set_params(project, data={"lexicon": "words"})
    run(project, "dvc repro -sf build_labels")
    assert set(pd.read_parquet(project / Workspace.labels)["finding"]) == {"edema"}
    run(project, "git checkout params.yaml")
    run(project, "dvc repro build_labels")
    assert (project / Workspace.labels).read_bytes() == before


def test_raw_data_that_changed_is_not_read_under_its_old_stamps(project):
    film = a_film(project)
    write_film(film.with_suffix(".png")).rename(film)
    for name in ("mimic-cxr-reports.zip", "scene_graph.zip"):
        with ZipFile(path := next(project.glob(f"data/phantom/**/{name}"))) as archive:
            members = {member: archive.read(member) for member in archive.namelist()}
        with ZipFile(path, "w") as archive:
            for member, content in members.items():
                archive.writestr(member, content.replace(b"left", b"lift"))
    for stage, part in {"pack_images": "films", "parse_reports": "reports", "build_labels": "labels"}.items():
        assert f"Some {part} have changed" in run(project, f"python -m mrid.stage {stage}", succeeds=False)


def test_python_refuses_to_train_an_edited_plugin_that_it_has_already_imported(project):
    (plugin := project / "plugins/count.py").parent.mkdir()
    plugin.write_text(
        "import mrid\nfrom mrid.training.objectives import OBJECTIVES\n"
        "def plugin(): return mrid.Plugin({'own': OBJECTIVES['rg']})"
    )
    set_params(project, plugins={"count": None}, stage3={"own": 1})

    def in_one_process():
        mrid.run_stage("stage3", project, {"data.path": "/home/somebody/films"})
        plugin.write_text(plugin.read_text().replace("'rg'", "'mrm'"))
        with pytest.raises(mrid.MridError, match=r"plugins\.count was edited"):
            mrid.run_stage("stage3", project)

    assert forked(in_one_process, project) == 0 and "somebody" not in (project / Workspace.inherited).read_text()


def test_a_parent_that_is_set_between_runs_is_recorded_with_the_values_that_ran(project):
    def rate():
        return read_json(project / "models/stage3/config.json")["record"]["parameters"]["train"]["learning_rate"]

    shutil.copytree(project / "models/final", project.parent / "parent")
    set_params(project, model={"start_from": str(project.parent / "parent"), "width": 64})
    run(project, "dvc repro -sf stage3")
    assert rate() == read_json(project / Workspace.inherited)["inherited"]["train"]["learning_rate"] == 0.0005

    run(project, "dvc repro -s initialise")
    recorded = read_params(project / "dvc.lock")["stages"]["initialise"]["params"]["reports/inherited.json"]
    assert recorded["inherited"]["model"] == {"width": 32} and str(project.parent) not in json.dumps(recorded)
    assert "settles model.width" in run(project, "mrid ablate --set model.width=48", succeeds=False)

    run(project, "git checkout params.yaml")
    assert stages_run(run(project, "dvc repro stage3")) == ALWAYS and rate() == 0.002


def test_a_finished_reversal_stands_without_its_server_even_in_a_clone_and_no_stranger_gets_a_report(project, fake):  # noqa: F811
    set_params(project, reversal={"backend": "llm", "base_url": f"{fake.url}/v1", "retries": 0})
    assert stages_run(run(project, "dvc repro -s reverse")) == ["reverse"] and fake.asked

    fake.asked.clear()
    shutil.rmtree(project / ".mrid")  # which a clone lacks
    fake.models = ["another-model"]
    assert stages_run(run(project, "dvc repro reverse")) == ALWAYS
    assert "so it is sent no report" in run(project, "dvc repro -sf reverse", succeeds=False) and not fake.asked
