"""The other backbones of `transformers` as image encoders, from tiny checkpoints in the layouts that are published."""

import json
import shutil

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from torch.nn import functional

import mrid
from mrid.errors import MridError
from mrid.model.image_encoder import ImageEncoder, check_image_encoder
from tests.projects import run
from tests.use import write_pair

WIDTHS = {"hidden_sizes": [8, 12, 16], "depths": [1, 2, 1]}
WINDOWS = {"embed_dim": 8, "depths": [2, 2, 1], "num_heads": [1, 1, 2], "window_size": 3}
LAYERS = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
FAMILIES = {
    "ConvNextForImageClassification": WIDTHS | {"num_stages": 3},
    "ConvNextV2ForImageClassification": WIDTHS | {"num_stages": 3},
    "SwinForImageClassification": WINDOWS,
    "Swinv2Model": WINDOWS,
    "BitForImageClassification": {"hidden_sizes": [32] * 3, "depths": [1, 2, 1], "embedding_size": 8, "num_groups": 2},
    "DINOv3ConvNextModel": WIDTHS,
    "DINOv3ViTModel": LAYERS | {"intermediate_size": 16, "num_register_tokens": 2},
    "VitDetModel": LAYERS | {"pretrain_image_size": 64},
    "FocalNetModel": {"embed_dim": 8, "hidden_sizes": [16, 32, 32], "depths": [1, 1, 1]},
    "HieraModel": {"embed_dim": 8, "depths": [1] * 4, "image_size": [64, 64]},
}


def checkpoint(family, folder):
    torch.manual_seed(0)
    model_class = getattr(transformers, family)
    model = model_class(model_class.config_class(**{"image_size": 64} | FAMILIES[family])).eval()
    for weight in model.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    model.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps({"image_mean": [0.0] * 3, "image_std": [1.0] * 3}))
    return model


def reloaded(encoder, folder):
    encoder.save(folder)
    return ImageEncoder.load_saved(folder)


def normed(grid, eps):
    return functional.layer_norm(grid.movedim(1, -1), grid.shape[1:2], eps=eps).movedim(-1, 1)


def stage_of(model, pixels, stage):
    return model(pixels, output_hidden_states=True).hidden_states[stage]


def swin_stage(model, pixels, stage):
    swin = model.base_model
    options = {"output_hidden_states": True, "output_hidden_states_before_downsampling": True}
    return swin.encoder(*swin.embeddings(pixels), **options).reshaped_hidden_states[stage]


def dino_layer(model, pixels, layer):
    return model.norm(stage_of(model, pixels, layer))[:, 3:].mT.unflatten(2, (5, 5))


@pytest.mark.parametrize("layers", [None, 2])
@pytest.mark.parametrize(
    ("family", "plain"),
    [
        ("ConvNextForImageClassification", lambda *given: normed(stage_of(*given), 1e-6)),
        ("ConvNextV2ForImageClassification", lambda *given: normed(stage_of(*given), 1e-6)),
        ("SwinForImageClassification", lambda *given: normed(swin_stage(*given), 1e-5)),
        ("Swinv2Model", swin_stage),
        ("BitForImageClassification", stage_of),
        ("DINOv3ConvNextModel", stage_of),
        ("DINOv3ViTModel", dino_layer),
        ("VitDetModel", stage_of),
    ],
)
def test_a_backbone_equals_its_checkpoint_at_another_crop_and_survives_saving(family, plain, layers, tmp_path):
    model, crops = checkpoint(family, tmp_path), torch.rand(2, 80, 80)
    encoder = ImageEncoder.load(str(tmp_path), layers)
    expected = plain(model, crops[:, None].expand(-1, 3, -1, -1), layers or 3)
    torch.testing.assert_close(encoder.feature_maps(crops)[1], expected, atol=1e-4, rtol=1e-4)
    assert check_image_encoder(str(tmp_path), layers, 80) == (expected.shape[2] ** 2 + 1, expected.shape[1])
    assert torch.equal(reloaded(encoder, tmp_path / "saved")(crops).features, encoder(crops).features)
    assert encoder.backbone.max_learning_rate == (3e-6 if family == "DINOv3ViTModel" else 1e-4)
    if layers:
        assert len(encoder.state_dict()) < len(ImageEncoder.load(str(tmp_path)).state_dict())


def test_a_family_that_cannot_lose_its_later_stages_still_gives_the_earlier_ones_grid(tmp_path):
    model, crops = checkpoint("FocalNetModel", tmp_path), torch.rand(1, 64, 64)
    expected = model(crops[:, None].expand(-1, 3, -1, -1), output_hidden_states=True).reshaped_hidden_states[1]
    encoder = reloaded(ImageEncoder.load(str(tmp_path), 1), tmp_path / "saved")
    torch.testing.assert_close(encoder.feature_maps(crops)[1], expected)


@pytest.mark.parametrize("family", ["ConvNextForImageClassification", "SwinForImageClassification"])
def test_every_trained_weight_is_saved_and_none_may_be_missing(family, tmp_path):
    checkpoint(family, tmp_path)
    encoder = ImageEncoder.load(str(tmp_path), 2)
    for weight in encoder.parameters():
        weight.add_(torch.randn_like(weight))
    torch.testing.assert_close(reloaded(encoder, tmp_path / "saved").state_dict(), encoder.state_dict(), atol=0, rtol=0)

    with pytest.raises(MridError, match=r"model\.image_layers is 4.*has 3"):
        ImageEncoder.load(str(tmp_path), 4)
    weights = load_file(tmp_path / "model.safetensors")
    del weights[min(name for name in weights if "embeddings" in name and "norm" in name)]
    save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(MridError, match="lacks 1 weights"):
        ImageEncoder.load(str(tmp_path))


def test_a_backbone_of_one_size_refuses_another_crop(tmp_path):
    checkpoint("HieraModel", tmp_path)
    assert check_image_encoder(str(tmp_path), None, 64) == (5, 64)
    with pytest.raises(MridError, match=r"images\.crop of 96\. It was made for 64"):
        check_image_encoder(str(tmp_path), None, 96)


@pytest.mark.slow
def test_a_real_swin_equals_its_classifier_before_the_last_norms_scale(tmp_path):
    name, crops = "microsoft/swin-tiny-patch4-window7-224", torch.rand(1, 224, 224)
    encoder, swin = reloaded(ImageEncoder.load(name), tmp_path), transformers.AutoModel.from_pretrained(name)
    # As a backbone, it shifts its windows even over a grid that one of them covers.
    expected = swin((crops[:, None] - encoder.mean) / encoder.deviation, always_partition=True).last_hidden_state
    found = encoder(crops).features[:, 1:] * swin.layernorm.weight + swin.layernorm.bias
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.slow
def test_a_project_trains_a_swin_and_its_model_needs_no_checkpoint(tmp_path):
    checkpoint("SwinForImageClassification", swin := tmp_path / "swin")
    run(tmp_path, f"mrid init study --preset smoke --set model.image_encoder={swin} --set model.image_layers=2")
    run(tmp_path / "study", "dvc repro")
    shutil.rmtree(swin)
    assert isinstance(
        mrid.load(tmp_path / "study/models/final", allow_unfamiliar=True).generate(*write_pair(tmp_path)), str
    )
