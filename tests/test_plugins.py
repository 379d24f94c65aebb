import json
import sys
from pathlib import Path

import pytest
import torch

import mrid
from mrid import plugins
from mrid.cli.project import use
from mrid.errors import MridError
from mrid.evaluation.metrics import METRICS
from mrid.model.backbones import BACKBONES
from mrid.model.dual_encoder import DESIGNS
from mrid.model.image_encoder import ImageEncoder
from mrid.model.plugged import ARGUMENTS
from mrid.params.loading import load_params, with_overrides
from mrid.project.check.checks import Checks
from mrid.project.repository import copy_template
from mrid.project.settings import preset_params, preset_text, rewrite
from mrid.sources.readers import READERS, choose_reader
from mrid.training.objectives import OBJECTIVES
from mrid.workspace import Workspace
from tests.evaluation.rules import shared_rules  # noqa: F401
from tests.projects import run_stages
from tests.tiny import tiny_bundle
from tests.use import write_film

LENGTH = """
from mrid import Plugin
from mrid.evaluation.metrics.metric import Metric, Score
from .counting import words

def plugin(scale: float = 1):
    count = lambda pairs: [scale * words(prediction) for _, prediction in pairs.texts]
    return Plugin(metrics=[Metric.mean("length", Score("Length", "Words.", headline=True), count)])
"""
PATCHES = """
import json, pathlib, torch
from safetensors.torch import load_file, save_file
from mrid import Plugin
from mrid.model.backbones.base import Backbone

class Patches(Backbone):
    description, channels, stride, width = "patches", 1, 16, 48
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Conv2d(1, 48, 16, 16)
    @classmethod
    def accepts(cls, config):
        return config.get("model_type") == "patches"
    @classmethod
    def load(cls, name, layers):
        (model := cls()).load_state_dict(load_file(pathlib.Path(name, "model.safetensors")))
        return model
    def save(self, folder):
        folder.mkdir()
        (folder / "config.json").write_text(json.dumps({"model_type": "patches"}))
        save_file(self.state_dict(), folder / "model.safetensors")
    def forward(self, pixels):
        return (grid := self.layer(pixels)).mean(dim=(2, 3)), grid

def plugin():
    return Plugin(backbones=[Patches])
"""
READER = """
from mrid import Plugin
from mrid.sources.reader import Reader
def plugin():
    return Plugin(readers=[Reader("ours", lambda path: path.suffix == ".ours", print)])
"""
SCALED = """
from mrid import Plugin
from mrid.model.dual_encoder import DualEncoder

def plugin(gain: float = 1, tokens: int = 99, folder: str = "/home/ann"):
    class Scaled(DualEncoder):
        def compare(self, current, prior, text):
            return (current - gain * prior)[:, :tokens]
    return Plugin(dual_encoders={"mine": Scaled})
"""
OBJECTIVE = "from mrid import Plugin\ndef plugin(margin: float = 1):\n    return Plugin(objectives={'mine': print})"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plugins, "_loaded", {})
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "plugins").mkdir()
    lists = [(one, list(one)) for one in (METRICS, READERS, BACKBONES)]
    yield
    for parts in (OBJECTIVES, DESIGNS, ARGUMENTS):
        parts.pop("mine", None)
    for one, original in lists:
        one[:] = original
    for name in [name for name in sys.modules if name.partition(".")[0] in ("plugins", "shared_words")]:
        del sys.modules[name]


def write(**modules):
    for name, code in modules.items():
        Path(f"plugins/{name}.py").write_text(code)


def test_a_metric_is_scored_with_its_parameter():
    write(length=LENGTH, counting="def words(text): return len(text.split())")
    mrid.use_plugin("plugins/length.py", scale=2)
    assert mrid.score(["a", "b"], ["No edema.", "The lungs are clear."], meteor=False, resamples=10)["length"] == 6


def test_a_reader_comes_before_the_manifests():
    write(ours=READER)
    Path("films.ours").touch()
    mrid.use_plugin("plugins/ours.py")
    assert choose_reader(Path("films.ours"))[0].expects == "ours"


def test_a_bundle_with_its_own_backbone_opens_only_once_the_plugin_is_asked_for():
    write(patches=PATCHES)
    (kind,) = mrid.use_plugin("plugins/patches.py").backbones
    bundle = tiny_bundle()
    bundle.image_encoder_folder = Path("encoder")
    ImageEncoder(saved := kind(), {"image_mean": [0.5], "image_std": [0.5]}).save(bundle.image_encoder_folder)
    bundle.save(Path("model"))
    model = mrid.load("model")
    assert torch.equal(model._predictor.encoder.backbone.layer.weight, saved.layer.weight)
    assert model.embed(write_film(Path("film.png"))).shape == (14,)
    BACKBONES.remove(kind)
    with pytest.raises(MridError, match=r"is a patches.* `mrid --plugin`"):
        mrid.load("model")


def test_an_encoder_is_refused_under_other_arguments_than_it_was_trained_with():
    write(scaled=SCALED)
    mrid.use_plugin("plugins/scaled.py", gain=2)
    tiny_bundle(Path("encoder"), dual_encoder="mine", comparison_start=False).save(Path("model"))
    assert "/home/ann" not in Path("model/config.json").read_text()
    assert mrid.load("model")
    del DESIGNS["mine"], plugins._loaded["scaled"]
    mrid.use_plugin("plugins/scaled.py")
    with pytest.raises(MridError, match=r"'mine' was trained with other arguments to its plugin \(gain=2\)"):
        mrid.load("model")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"model.dual_encoder": "mien"}, "not one of asymmetric, bidirectional, symmetric, mine"),
        ({"model.comparison_start": True}, "not for 'mine'. Set it to false"),
        ({"plugins.scaled.tokens": 1}, r"must give the shape \[2, 17, 32\] here, and gave \[2, 1, 32\]"),
    ],
)
def test_a_faulty_encoder_is_named_before_any_training(values, message):
    write(scaled=SCALED)
    chosen = {"plugins.scaled.gain": 1, "model.dual_encoder": "mine", "model.comparison_start": False}
    plugins.use_project_plugins(params := preset_params("smoke", chosen | values))
    with pytest.raises(MridError, match=message):
        Checks(params, Workspace(Path())).network()


def test_a_plugin_is_in_the_fingerprints_of_just_the_stages_that_use_it():
    write(length=LENGTH, counting="from shared_words import words", mine=OBJECTIVE, scaled=SCALED)
    Path("shared_words.py").write_text("words = len")
    copy_template(Path())
    params = preset_params(
        "smoke", {"plugins.length": None, "plugins.mine.margin": 2, "stage3.mine": 1, "stage1.mine": 0}
    )
    Path("params.yaml").write_text(rewrite(preset_text("demo"), params)[0])

    def fingerprints():
        run_stages("code", params)
        return {file.name: json.loads(file.read_text()) for file in Path("data/code").iterdir()}

    params = with_overrides(params, {"plugins.scaled.gain": 2, "model.dual_encoder": "mine"})
    before = fingerprints()
    built_on = {stage for stage, found in before.items() if "plugins.scaled" in found}
    assert {"initialise", "stage1", "generate"} < built_on and not built_on & {"stage0", "train_encoder", "reverse"}
    assert [stage for stage, found in before.items() if "plugins.mine" in found] == ["stage3"]
    Path("shared_words.py").write_text("words = hash")
    changed = {stage for stage, found in fingerprints().items() if found != before[stage]}
    assert "evaluate" in changed and not changed & {"stage1", "stage4", "generate", "train_encoder"}


def test_a_preset_keeps_the_plugins_and_their_weights():
    write(mine=OBJECTIVE)
    copy_template(Path())
    mine = {"plugins.mine.margin": 2, "stage3.mine": 0.5}
    Path("params.yaml").write_text(rewrite(preset_text("demo"), preset_params("demo", mine))[0])
    use("smoke", reset=False)
    assert load_params(Path("params.yaml")) == preset_params("smoke", mine)


@pytest.mark.parametrize(
    ("code", "values", "message"),
    [
        (OBJECTIVE, {"plugins.mine.margin": "wide"}, r"plugins.mine.margin: .* valid number"),
        (OBJECTIVE, {"plugins.mine.margn": 1}, r"plugins.mine.margn: .* It takes margin"),
        (OBJECTIVE, {"plugins.mine": None, "stage2.mien": 1}, "stage2.mien is not a parameter; did you mean mine"),
        (OBJECTIVE, {"stage2.distance": 1}, "name its file under plugins"),
        (OBJECTIVE, {"plugins.other": None}, "needs the file plugins/other.py"),
        (OBJECTIVE.replace("'mine'", "'rg'"), {"plugins.mine": None}, "cannot use the name 'rg'"),
        ("x = 1", {"plugins.mine": None}, "no function called `plugin`"),
        ("def plugin(): pass", {"plugins.mine": None}, "must return a mrid.Plugin"),
    ],
)
def test_a_mistake_is_named(code, values, message):
    write(mine=code)
    with pytest.raises(MridError, match=message):
        plugins.use_project_plugins(preset_params("smoke", values))
