import shutil
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from mrid.project.fingerprints import fingerprint

CHECKOUT = Path(__file__).parents[2]
STAGES = YAML(typ="safe").load(CHECKOUT / "dvc.yaml")["stages"]


@pytest.fixture(scope="module")
def roots(tmp_path_factory):
    folder = tmp_path_factory.mktemp("code")
    sources = {"mrid": CHECKOUT / "pipeline/mrid", "stages": CHECKOUT / "stages"}
    return {name: shutil.copytree(source, folder / name) for name, source in sources.items()}


@pytest.mark.parametrize(
    ("file", "addition", "rerun", "spared"),
    [
        ("training/objectives/irm.py", "x = 1", {"stage2"}, {"initialise", "generate", "evaluate", "reverse"}),
        ("model/decoder.py", "x = 1", {"generate"}, {"stage1", "stage4", "train_encoder"}),
        ("text/lexicon/cues.toml", "# x", {"evaluate", "build_labels"}, {"stage1", "initialise"}),
        ("text/lexicon/changes.json", " ", {"stage1", "classify"}, {"pack_images"}),
        ("evaluation/report/paper_table2.csv", " ", {"report"}, {"evaluate"}),
        ("evaluation/report/templates/page.html", " ", {"report"}, {"evaluate"}),
        ("training/loop.py", "# only a comment", set(), set(STAGES)),
    ],
)
def test_an_edit_changes_the_stages_that_use_the_file(roots, file, addition, rerun, spared):
    before = {stage: fingerprint(f"stages.{stage}", roots) for stage in STAGES}
    with (roots["mrid"] / file).open("a") as edited:
        edited.write(f"{addition}\n")
    changed = {stage for stage in STAGES if fingerprint(f"stages.{stage}", roots) != before[stage]}
    assert rerun <= changed and not spared & changed


def test_each_stage_depends_on_its_own_code():
    for name, stage in STAGES.items():
        assert stage["cmd"] == f"python -m mrid.stage {name}"
        assert stage.get("always_changed") or f"data/code/{name}" in stage["deps"]
