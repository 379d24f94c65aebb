import re
import tarfile

import pytest

from mrid.cli.project import init
from mrid.errors import MridError
from mrid.params.loading import check_params, load_params, parse_overrides, parse_yaml
from mrid.params.schema import OBJECTIVES
from mrid.project.settings import PRESETS, own_values, preset_params, preset_text, rewrite
from mrid.project.upgrade.project import completed
from tests.sources.datasets import write_manifest

STAGES = ("stage1", "stage2", "stage3", "stage4")
TABLE_1 = [[1, 1, 1, 0, 0], [1, 0.5, 1, 1, 0.5], [0.5, 0.5, 0.5, 0.5, 1], [0, 0, 0, 0, 1]]


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_has_table_1s_weights_and_spares_the_test_split(preset):
    values = preset_params(preset).model_dump()
    assert [[values[stage][name] for name in OBJECTIVES] for stage in STAGES] == TABLE_1
    assert [values[stage]["reversed"] for stage in STAGES] == [True, True, False, False]
    assert values["evaluate"]["split"] == "val"


def test_the_paper_preset_is_the_papers_with_every_addition_off():
    paper = preset_params("paper")
    assert [(getattr(paper, s).epochs, getattr(paper, s).max_steps) for s in STAGES] == [
        (e, None) for e in (15, 15, 10, 10)
    ]
    assert (paper.train.batch_size, paper.train.learning_rate, paper.images.crop) == (32, 1e-4, 224)
    assert (paper.images.size, paper.images.rotation, paper.features.cache) == (256, 10, False)
    assert (paper.objectives.image_mask_ratio, paper.objectives.mask_images) == (0.6, "before_encoder")
    assert (paper.findings.enabled, paper.model.patch_pool, paper.model.image_layers) == (False, 1, None)


def test_the_demo_file_lists_every_parameter():
    assert rewrite(preset_text("demo"), preset_params("demo")) == (preset_text("demo"), {})


def test_the_blocks_that_serve_outside_a_project_default_to_the_demo():
    demo = preset_params("demo")
    assert all(block == type(block)() for block in (demo.data, demo.evaluate))


@pytest.mark.parametrize(
    ("block", "given", "missing"),
    [
        ("stage2", {"midm": 0.25}, "stage2.epochs, stage2.max_steps, stage2.mrm, stage2.irc"),
        ("generate", {"beams": 1}, "generate.length_penalty"),
        ("images", {"size": 64, "crop": 56, "rotaton": 1}, "images.rotation (it has rotaton)"),
    ],
)
def test_a_partial_block_is_refused_in_one_line(block, given, missing):
    with pytest.raises(MridError, match=rf"^params.yaml lacks {re.escape(missing)}.* Run `mrid upgrade`.*$"):
        check_params(preset_params("demo").model_dump() | {block: given})


def test_rewriting_keeps_comments_and_mends_keys(tmp_path):
    params = preset_params("paper", parse_overrides(["train.learning_rate=0.000001", "data.path='007'"]))
    text, changed = rewrite("# mine\nseed: 3 # lucky\nstage2:\n  midmm: 1\ntypo: {a: 1}\n", params)
    assert "# mine" in text and "# lucky" in text and {"seed", "stage2.midmm", "typo.a"} <= changed.keys()
    (tmp_path / "params.yaml").write_text(text)
    assert load_params(tmp_path / "params.yaml") == params and params.train.learning_rate == 1e-6


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("stage2.midm=lots", "stage2.midm is 'lots'"),
        ("stage2.midm=-1", "stage2.midm is -1"),
        ("stage2.midm=.nan", "stage2.midm is nan"),
        ("stage5.rg=1", "stage5 is not a parameter"),
        ("seed.x=1", "seed.x is not a parameter"),
        ("stage2.midm", "has no '='"),
        ("stage4.rg=0", "stage4: every loss weight is 0"),
        ("findings.epochs=0", "untrained heads would guess"),
        ("runtime.processes=3", "must be a multiple of"),
        ("objectives.mask_images=before_encoder", "cached features cannot be masked"),
    ],
)
def test_a_bad_parameter_is_named(assignment, message):
    with pytest.raises(MridError, match=message):
        preset_params("demo", parse_overrides([assignment]))


def test_a_released_presets_values_are_not_taken_for_the_users_own(request):
    with tarfile.open(request.config.rootpath / "tests/fixtures/format_2/project.tar.gz") as archive:
        released = parse_yaml(archive.extractfile("project/params.yaml").read().decode())
    assert own_values(completed(released)) == {"seed": 7, "stage2.midm": 0.25}


@pytest.mark.parametrize(("data", "preset"), [(None, "demo"), ("manifest.csv", "cpu")])
def test_a_new_project_is_the_demo_unless_it_has_data(tmp_path, data, preset):
    init(tmp_path / "project", data=data and write_manifest(tmp_path))
    saved = load_params(tmp_path / "project/params.yaml")
    assert saved == preset_params(preset, {"data.path": saved.data.path})
    assert saved.findings.state_tokens == saved.generate.unique_sentences == (preset == "cpu")
