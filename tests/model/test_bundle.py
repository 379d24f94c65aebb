import shutil
from pathlib import Path

import pytest
import torch

from mrid.bundle.bundle import Bundle
from mrid.bundle.schema import PHANTOM_WARNING, Decoding, Record
from mrid.errors import MridError
from mrid.inference.prediction import Examination
from mrid.inference.predictor import Predictor
from tests.tiny import ALONE, HEADS, NoiseFilms, tiny_bundle

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format_1/bundles/demo"


def answers(bundle):
    predictor = Predictor(bundle, ALONE.device, bundle.record.generate)
    examined = Examination(predictor, NoiseFilms().read(["current", "prior"]))
    return {"report": examined.report, "progression": predictor.classify(examined.compared)[0].flatten().tolist()}


def test_bf16_prediction_stays_close_and_keeps_the_adapter_in_fp32():
    full, half = Bundle.load(FORMAT_1), Bundle.load(FORMAT_1)
    half.record = Record(generate=Decoding(precision="bf16"))
    assert answers(half)["progression"] == pytest.approx(answers(full)["progression"], abs=0.05)
    assert (half.network.visual_projection.weight.dtype, half.network.adapter.whiten.dtype) == (
        torch.bfloat16,
        torch.float32,
    )


def test_a_saved_bundle_is_whole_by_itself(tmp_path):
    bundle = tiny_bundle(tmp_path / "encoder")
    bundle.record = Record(source="phantom", studies=1234).extended({"seed": 7}, {"lrrg": {"bleu4": 0.125}})
    bundle.save(tmp_path / "model")
    expected = answers(bundle)
    shutil.rmtree(tmp_path / "encoder")
    loaded = Bundle.load(tmp_path / "model")
    torch.testing.assert_close(loaded.network.state_dict(), bundle.network.state_dict(), atol=0, rtol=0)
    assert answers(loaded) == expected and loaded.record == bundle.record
    card = (tmp_path / "model/README.md").read_text()
    assert all(part in card for part in (PHANTOM_WARNING, "1,234 studies", "seed: 7", "`lrrg.bleu4` | 0.1250"))


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("config.json", '{"format_version": 4}', "has format 4, and this mrid reads up to 3"),
        ("config.json", None, "is not a model"),
        ("config.json", "{", "is damaged"),
        ("model.safetensors", "cut", "is damaged"),
        ("tokenizer.json", None, "is damaged"),
        ("image_encoder/model.safetensors", "cut", "is damaged"),
        ("image_encoder/preprocessor_config.json", None, "is damaged"),
    ],
)
def test_a_newer_or_damaged_bundle_gets_one_line(tmp_path, file, content, message):
    folder = shutil.copytree(FORMAT_1, tmp_path / "model")
    (folder / file).unlink()
    if content:
        (folder / file).write_text(content)
    with pytest.raises(MridError, match=message) as raised:
        Bundle.load(folder).load_image_encoder()
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("file", ["model.safetensors", "tokenizer.json", "image_encoder/heads.safetensors"])
def test_one_changed_byte_is_found(tmp_path, file):
    tiny_bundle(tmp_path / "encoder", HEADS).save(tmp_path / "model")
    content = (tmp_path / "model" / file).read_bytes()
    (tmp_path / "model" / file).write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    with pytest.raises(MridError, match=f"{file} is not the file that was saved"):
        Bundle.load(tmp_path / "model")
