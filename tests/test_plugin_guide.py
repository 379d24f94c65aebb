"""Each plugin in the guide, taken from its page."""

import re

import pandas as pd
import pytest
from ruamel.yaml import YAML
from safetensors.torch import load_file

from mrid.files import read_json
from mrid.params.loading import load_params
from mrid.plugins import use_project_plugins
from mrid.workspace import TEMPLATE, Workspace
from tests.cohorts import QUICK, UNTRAINED, cohort_rows, write_cohort
from tests.projects import ALWAYS, forked, run, run_stages, stages_from, stages_run

PAGE = (TEMPLATE / "docs/plugins.md").read_text()
FILES = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", PAGE, re.DOTALL))
OBJECTIVE, ENCODER = (YAML().load(block) for block in re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL))


def make_project(folder, manifest, *settings, changes=()):
    options = " ".join(f"--set {key}={value}" for key, value in (QUICK | dict(changes)).items())
    folder.mkdir()
    run(folder, f"mrid init . --preset smoke --data {manifest} {options}")
    (folder / "plugins").mkdir()
    for name, code in FILES.items():
        (folder / name).write_text(code)
    params = YAML().load(folder / "params.yaml")
    for block, values in (one for setting in settings for one in setting.items()):
        params[block].update(values)
    YAML().dump(params, folder / "params.yaml")
    return folder


def run_in_a_fork(project, stages):
    """Plugins stay in the process that has used them."""

    def run_there():
        use_project_plugins(load_params(Workspace.params))
        run_stages(stages)

    assert forked(run_there, project) == 0


@pytest.mark.slow
def test_the_encoder_and_the_objective_train_and_an_edit_reruns_the_stages_that_use_it(tmp_path):
    rows = cohort_rows("a", ["edema"]).assign(**{"Brixia Senior": ["3", "", "12,5"] * 18, "age": 50})
    manifest = write_cohort(tmp_path / "cohort", rows)
    project = make_project(tmp_path / "project", manifest, OBJECTIVE, ENCODER)

    def rerun():
        return [stage for stage in stages_run(run(project, "dvc repro stage2")) if stage not in ALWAYS]

    def edit(name, old, new):
        (project / name).write_text(FILES[name].replace(old, new))

    rerun()
    weights = load_file(project / "models/stage2/model.safetensors")
    first = load_file(project / "models/initial/model.safetensors")
    assert not weights["dual.mix.weight"].equal(first["dual.mix.weight"]) and "objectives.severity.head.bias" in weights
    assert pd.read_csv(project / "reports/curves/stage2.csv")["severity"].gt(0).all()

    rows.assign(age=60).to_csv(manifest, index=False)
    assert rerun() == []
    rows.assign(**{"Brixia Senior": 7}).to_csv(manifest, index=False)
    assert rerun() == ["stage2"]
    edit("plugins/brixia.py", "/ 18", "/ 9")
    assert rerun() == ["stage2"]
    edit("plugins/subtract.py", "current - prior", "prior - current")
    assert rerun() == ["check_weights", "initialise", "stage1", "stage2"]

    predict = f"predict {manifest.with_name('a0v1.png')} --prior {manifest.with_name('a0v0.png')} --model models/stage2"
    assert "`mrid --plugin`" in " ".join(run(project, f"mrid {predict}", succeeds=False).split())
    run(project, f"mrid --plugin plugins/subtract.py {predict}")


def test_the_objective_learns_the_radiologists_brixia_scores_beside_the_guides_encoder(real_data, tmp_path):
    manifest = real_data / "covid-cxr-notes/manifest.csv"
    alone = {f"stage2.{name}": 0 for name in ("mrm", "midm", "irc", "irm")} | {
        "stage2.max_steps": 30,
        "train.batch_size": 64,
    }
    project = make_project(
        tmp_path / "project", manifest, OBJECTIVE, ENCODER, changes=alone | {"findings.enabled": False}
    )
    run_in_a_fork(project, " ".join([*UNTRAINED, "build_timeline encode_images stage1 stage2"]))
    assert pd.read_parquet(project / "data/source/columns/stage2.parquet")["brixia_senior"].count() == 88
    assert "dual.mix.weight" in load_file(project / "models/stage2/model.safetensors")
    losses = pd.read_csv(project / "reports/curves/stage2.csv")["severity"]
    assert losses[-10:].mean() < 0.8 * losses[:3].mean()


def test_the_decoder_the_metric_and_the_reader_take_a_cohort_to_its_scores(tmp_path):
    rows = cohort_rows("a", ["edema"])
    manifest = write_cohort(tmp_path / "cohort", rows)
    registry = manifest.with_name("registry.json")
    rows.rename(columns={"image": "path", "day_offset": "day"}).to_json(registry, orient="records")
    chosen = {"plugins": {"recurrent": {}, "registry": {}}, "model": {"decoder": "recurrent"}}
    project = make_project(tmp_path / "project", manifest, chosen, {"data": {"path": str(registry)}})
    run_in_a_fork(project, stages_from("source", "evaluate"))
    assert read_json(project / "reports/cohort.json")["source"] == "registry"
    scores = read_json(project / "reports/metrics.json")
    assert scores["lrrg"]["length"] > 0 and 0 <= scores["progression"]["zero_shot"] <= 1
    before, after = (load_file(project / f"models/{name}/model.safetensors") for name in ("initial", "stage4"))
    assert not before["decoder.head.weight"].equal(after["decoder.head.weight"])
