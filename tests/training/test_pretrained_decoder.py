"""A tiny random language model as the decoder, through the trainer and through the stages."""

import shutil
import weakref

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

import mrid
from mrid.bundle.bundle import Bundle
from mrid.errors import MridError
from mrid.files import read_json
from mrid.images.store import ImageStore
from mrid.training.loop import make_optimizer
from tests.cohorts import UNTRAINED, cohort_rows, run_project, write_cohort
from tests.language_models import tiny_language_model, write_language_model
from tests.projects import stages_from
from tests.settings import train_params
from tests.tiny import tiny_trainer

pytestmark = pytest.mark.xdist_group("language model")


def test_the_other_four_objectives_keep_the_shared_stack():
    plain, other = (tiny_trainer(model={"decoder": name}) for name in (None, tiny_language_model()))
    other.task.network.load_state_dict(plain.task.network.state_dict())
    other.task.objectives.load_state_dict(plain.task.objectives.state_dict())
    expected, found = (one.backward(one.load(0)) for one in (plain, other))
    assert {name for name in found if not torch.allclose(found[name], expected[name])} == {"loss", "rg"}


def test_in_bf16_the_frozen_weights_are_halved_and_the_adapters_are_not():
    full, half = (tiny_trainer(precision=one, model={"decoder": tiny_language_model()}) for one in ("fp32", "bf16"))
    kinds = {(weight.requires_grad, weight.dtype) for weight in half.task.decoder.parameters()}
    assert kinds == {(True, torch.float32), (False, torch.bfloat16)}
    torch.testing.assert_close(half.backward(half.load(0)), full.backward(full.load(0)), rtol=0.03, atol=0.03)


def test_the_adapters_rate_is_capped_and_the_projections_is_not():
    decoder = tiny_trainer(model={"decoder": tiny_language_model()}).task.decoder
    groups = make_optimizer(decoder, train_params(learning_rate=2e-3)).param_groups
    shares = {weight: group["share"] for group in groups for weight in group["params"]}
    found = {(name.partition(".")[0], shares[one]) for name, one in decoder.named_parameters() if one in shares}
    assert found == {("pretrained", 0.25), ("projection", 1.0)}


def classify_watched(*project):
    """How many language models were still held as each was opened, and the films that were read."""
    opened, held, films = weakref.WeakSet(), [], []

    def load_decoder(bundle, dtype, load=Bundle.load_decoder):
        held.append(len(opened))
        opened.add((decoder := load(bundle, dtype)).pretrained)
        return decoder

    with pytest.MonkeyPatch.context() as patched:
        patched.setattr(Bundle, "load_decoder", load_decoder)
        patched.setattr(
            ImageStore, "read", lambda store, ids, read=ImageStore.read: films.extend(ids) or read(store, ids)
        )
        patched.setattr("mrid.inference.cohort.BATCHES_REMEMBERED", 0)
        run_project(*project)
    return held, films


@pytest.mark.usefixtures("no_heat_maps")
def test_every_stage_runs_with_state_tokens_and_context_and_a_child_goes_on_from_it(tmp_path):
    source = write_language_model(tmp_path / "private name")
    first, second = (write_cohort(tmp_path / name, cohort_rows(name, ["edema"])) for name in "ab")
    chosen = {"model.decoder": source, "model.prior_report": True, "findings.state_tokens": True}
    parent = tmp_path / "parent"
    run_project(parent, first, stages_from("source", "final_model").split(), chosen | {"finetune.max_steps": 1})
    shutil.rmtree(source)
    held, films = classify_watched(parent, first, ["classify"], chosen | {"generate.batch_size": 1})
    assert held == [0, 0, 0] and len(films) == len(set(films)) > 2

    def adapters(folder):
        weights = load_file(folder / "model.safetensors")
        return torch.cat([weights[name].flatten() for name in sorted(weights) if ".lora_B" in name])

    models = ("initial", "stage1", "stage4", "classifiers/supervised", "final")
    initial, stage1, stage4, tuned, final = (adapters(parent / "models" / name) for name in models)
    assert not initial.any() and not stage1.any() and final.any() and final.equal(stage4) and not final.equal(tuned)
    assert "private name" not in (parent / "models/final/config.json").read_text()
    assert "supervised" in read_json(parent / "reports/metrics.json")["progression"]
    assert "language model" in "".join(file.read_text() for file in (parent / "reports/public").glob("*.tex"))
    written = pd.read_parquet(parent / "data/predictions.parquet").query("task == 'rrg'").iloc[0]
    model = mrid.load(parent / "models/final")
    assert model.generate(first.with_name(f"{written['study_id']}.png")) == written["prediction"]

    start = {"model.start_from": str(parent / "models/final")}
    run_project(tmp_path / "child", second, UNTRAINED, start)
    assert adapters(tmp_path / "child/models/initial").equal(final)
    assert mrid.load(tmp_path / "child/models/initial").generate(second.with_name("b0v0.png"))
    with pytest.raises(MridError, match="brings its own decoder"):
        run_project(tmp_path / "child", second, [], start | {"model.decoder": tiny_language_model()})
