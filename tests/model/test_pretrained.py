"""Checkpoints in the hub's layout: tiny ones made here and, in the slow tests, real ones."""

import json
import shutil
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from mrid.errors import MridError
from mrid.findings.training import encoder_train_params
from mrid.model.bert import check_bert, load_bert
from mrid.model.building import build_network
from mrid.model.image_encoder import ImageEncoder, check_image_encoder, saved_shape
from mrid.model.packing import Texts
from mrid.project.settings import preset_params
from mrid.training.loop import make_optimizer
from tests.settings import model_params
from tests.tiny import TEXTS

SIZES = {"hidden_size": 24, "num_attention_heads": 2, "num_hidden_layers": 3, "intermediate_size": 40}


def real(name):
    return pytest.param(name, marks=pytest.mark.slow)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoints")
    torch.manual_seed(0)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set(" ".join(TEXTS).lower().split()))]
    bert = transformers.BertForMaskedLM(transformers.BertConfig(vocab_size=len(words), **SIZES))
    for weight in bert.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    bert.save_pretrained(folder / "bert")
    (folder / "bert/vocab.txt").write_text("\n".join(words))
    for name, config in (("vit", transformers.ViTConfig), ("dino", transformers.Dinov2Config)):
        transformers.AutoModel.from_config(config(patch_size=14, image_size=56, **SIZES)).save_pretrained(folder / name)
        normalisation = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.1]}
        (folder / name / "preprocessor_config.json").write_text(json.dumps(normalisation))
    resnet = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 12, 20], depths=[1, 1, 1], layer_type="basic")
    transformers.ResNetModel(resnet).save_pretrained(folder / "resnet")
    (folder / "resnet/preprocessor_config.json").write_text(
        json.dumps({"image_mean": [0.4] * 3, "image_std": [0.2] * 3})
    )
    return lambda name: name if "/" in name else str(folder / name)


@pytest.mark.parametrize(("name", "rate"), [("resnet", 1e-3), ("vit", 1e-4), ("dino", 3e-6)])
def test_pretrained_weights_learn_at_their_own_rate_and_new_ones_at_the_full_rate(made, name, rate):
    backbone, head = ImageEncoder.load(made(name), None, 1).backbone.requires_grad_(True), torch.nn.Linear(2, 2)
    train = encoder_train_params(preset_params("nih").findings, "fp32")
    groups = make_optimizer(torch.nn.ModuleList([backbone, head]), train).param_groups
    rates = {weight: group["share"] * train.learning_rate for group in groups for weight in group["params"]}
    assert rates.pop(head.weight) == rates.pop(head.bias) == 1e-3
    assert list(rates.values()) == pytest.approx([rate] * len(list(backbone.parameters())))


@pytest.mark.parametrize("name", ["bert", real("google-bert/bert-base-uncased")])
def test_enc_t_and_cro_t_start_equal_to_bert(made, name):
    network, tokenizer = build_network(model_params(text_encoder=made(name)), (5, 16), [])
    texts = Texts.of([[tokenizer.cls_id, *tokenizer.encode(text).ids, tokenizer.end] for text in TEXTS])
    batch = transformers.AutoTokenizer.from_pretrained(made(name))(TEXTS, padding=True, return_tensors="pt")
    assert texts.ids.tolist() == batch["input_ids"][texts.layout.real].tolist()
    expected = transformers.BertForMaskedLM.from_pretrained(made(name)).double()(**batch, output_hidden_states=True)
    states = network.eval().text(texts).double()
    torch.testing.assert_close(states, expected.hidden_states[-1][texts.layout.real], atol=1e-5, rtol=1e-5)
    logits = network.text.logits(states.float())[:, :-2].double()
    torch.testing.assert_close(logits, expected.logits[texts.layout.real], atol=1e-3, rtol=1e-3)
    image = network.text.project_key_values(torch.randn(len(TEXTS), 5, network.config.width))
    torch.testing.assert_close(network.text(texts, image).double(), states, atol=1e-5, rtol=1e-5)
    for layer in network.text.layers:
        assert layer.causal.output.weight is not layer.bidirectional.output.weight
        torch.testing.assert_close(layer.causal.state_dict(), layer.bidirectional.state_dict())


@pytest.mark.parametrize("model_type", [{"model_type": "cxr-bert"}, {"model_type": "bert"}, {}])
def test_cxr_berts_layout_loads_without_its_code(made, tmp_path, model_type):
    expected, expected_tokenizer = load_bert(made("bert"))
    shutil.copy(f"{made('bert')}/vocab.txt", tmp_path)
    projection = {"cls_projection_head.dense_to_hidden.weight": torch.zeros(8, 24)}
    torch.save(expected.state_dict() | projection, tmp_path / "pytorch_model.bin")
    config = {key: value for key, value in expected.config.to_dict().items() if key != "model_type"} | model_type
    classes = {"AutoConfig": "configuration_cxrbert.CXRBertConfig", "AutoModel": "modeling_cxrbert.CXRBertModel"}
    config |= {"architectures": ["CXRBertModel"], "auto_map": classes, "projection_size": 8}
    (tmp_path / "config.json").write_text(json.dumps(config))
    words = {"AutoTokenizer": ["configuration_cxrbert.CXRBertTokenizer", None]}
    (tmp_path / "tokenizer_config.json").write_text(
        json.dumps({"tokenizer_class": "CXRBertTokenizer", "auto_map": words, "do_lower_case": True})
    )
    for module in ("configuration_cxrbert", "modeling_cxrbert"):
        (tmp_path / f"{module}.py").write_text("raise SystemExit('its code ran')")

    check_bert(str(tmp_path), 100)
    bert, tokenizer = load_bert(str(tmp_path))
    torch.testing.assert_close(bert.state_dict(), expected.state_dict())
    for text in TEXTS:
        np.testing.assert_array_equal(tokenizer.encode(text).ids, expected_tokenizer.encode(text).ids)


def test_neither_converted_weights_nor_kernels_are_fetched_from_the_hub(made, monkeypatch):
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    assert not ImageEncoder.load(made("dino")).backbone.model.use_kernels
    assert transformers.modeling_utils.is_env_variable_true("DISABLE_SAFETENSORS_CONVERSION")


@pytest.mark.parametrize("name", ["vit", "dino", real("facebook/dinov2-small"), real("google/vit-base-patch16-224")])
def test_enc_i_equals_its_checkpoint_and_survives_saving(made, name, tmp_path):
    ImageEncoder.load(made(name)).save(tmp_path)
    encoder, crops = ImageEncoder.load(str(tmp_path)), torch.rand(2, 112, 112)
    mean, deviation = (np.float32(encoder.normalization[key])[:, None, None] for key in ("image_mean", "image_std"))
    pixels = torch.from_numpy((crops[:, None].numpy() - mean) / deviation)
    expected = transformers.AutoModel.from_pretrained(made(name))(pixels, interpolate_pos_encoding=True)
    torch.testing.assert_close(encoder(crops).features, expected.last_hidden_state)
    assert check_image_encoder(made(name), None, 112) == encoder.output_shape(112) == encoder(crops).features.shape[1:]
    assert not encoder.training


@pytest.mark.parametrize("name", ["vit", "dino"])
def test_an_encoder_cut_to_its_first_layers_survives_saving(made, name, tmp_path):
    cut, crops = ImageEncoder.load(made(name), layers=2), torch.rand(2, 56, 56)
    cut.save(tmp_path)
    whole = ImageEncoder.load(made(name))
    states = whole.backbone.model(
        (crops[:, None] - whole.mean) / whole.deviation, output_hidden_states=True
    ).hidden_states
    torch.testing.assert_close(
        ImageEncoder.load(str(tmp_path))(crops).features, whole.backbone.model.layernorm(states[2])
    )


@pytest.mark.parametrize(("layers", "stride"), [(None, 16), (2, 8)])
def test_a_resnet_on_one_channel_equals_its_checkpoint_on_three(made, tmp_path, layers, stride):
    ImageEncoder.load(made("resnet"), layers).save(tmp_path)
    encoder, crops = ImageEncoder.load(str(tmp_path)), torch.rand(2, 48, 48)
    pixels = (crops[:, None].expand(-1, 3, -1, -1) - 0.4) / 0.2
    grid = transformers.AutoModel.from_pretrained(made("resnet"))(pixels, output_hidden_states=True).hidden_states[
        layers or 3
    ]
    expected = torch.cat([grid.mean(dim=(2, 3))[:, None], grid.flatten(2).mT], dim=1)
    torch.testing.assert_close(encoder(crops).features, expected, atol=1e-4, rtol=1e-4)
    assert encoder.output_shape(48) == expected.shape[1:] == ((48 // stride) ** 2 + 1, grid.shape[1])


def test_a_saved_encoder_tells_its_shape_as_does_one_that_lists_no_sizes(made, tmp_path):
    ImageEncoder.load(made("resnet"), 2, pool=2).save(tmp_path)
    assert saved_shape(tmp_path, 48) == ImageEncoder.load_saved(tmp_path)(torch.rand(1, 48, 48)).features.shape[1:]
    assert saved_shape(Path(made("resnet")), 48) == (10, 20)


def test_pooling_averages_squares_of_patches_and_is_saved(tmp_path):
    ImageEncoder.load("random", pool=2).save(tmp_path)
    crops = torch.rand(1, 64, 64)
    pooled, whole = (ImageEncoder.load(str(tmp_path), pool=pool)(crops).features[0] for pool in (None, 1))
    torch.testing.assert_close(pooled[[0, 2]], torch.stack([whole[0], whole[[3, 4, 7, 8]].mean(dim=0)]))


def test_unsuitable_checkpoints_are_refused_by_name(made, tmp_path):
    with pytest.raises(MridError, match=r"images\.crop \(100\).*\(14\)"):
        check_image_encoder(made("vit"), None, 100)
    with pytest.raises(MridError, match=r"model\.image_layers is 4.*has 3"):
        check_image_encoder(made("vit"), 4, 112)
    with pytest.raises(MridError, match=r"model\.image_encoder .* is a bert"):
        check_image_encoder(made("bert"), None, 112)
    with pytest.raises(MridError, match=r"model\.text_encoder .* is a vit"):
        check_bert(made("vit"), 100)
    with pytest.raises(MridError, match=r"model\.max_tokens is 511"):
        check_bert(made("bert"), 511)

    bare = shutil.copytree(made("bert"), tmp_path / "bare", ignore=shutil.ignore_patterns("vocab.txt"))
    with pytest.raises(MridError, match=r"Add its vocab\.txt"):
        load_bert(str(bare))

    ImageEncoder.load(made("vit")).save(tmp_path)
    weights = load_file(tmp_path / "model.safetensors")
    del weights["layernorm.weight"]
    save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(MridError, match="lacks 1 weights"):
        ImageEncoder.load(str(tmp_path))


SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16, "patch_size": 16}


@pytest.mark.parametrize(
    ("family", "sizes"),
    [("SiglipVision", SMALL), ("ViTMAE", SMALL)],
)
def test_a_transformer_without_a_class_token_and_a_token_for_each_patch_is_refused(tmp_path, family, sizes):
    import transformers

    config = getattr(transformers, f"{family}Config")(image_size=64, **sizes)
    getattr(transformers, f"{family}Model")(config).save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text('{"image_mean": [0.5, 0.5, 0.5], "image_std": [0.5, 0.5, 0.5]}')
    with pytest.raises(MridError, match="class token"):
        check_image_encoder(str(tmp_path), None, 64)


def test_a_resnet_that_overwrites_its_activations_learns_exactly_as_one_that_keeps_them(made):
    ours = ImageEncoder.load(made("resnet")).requires_grad_(True).train()
    plain, crops = deepcopy(ours), torch.rand(2, 48, 48)
    overwriting = [module for module in plain.modules() if getattr(module, "inplace", False)]
    for module in overwriting:
        module.inplace = False
    for encoder in (ours, plain):
        encoder(crops).features.square().sum().backward()
    assert overwriting
    assert all(torch.equal(a.grad, b.grad) for a, b in zip(ours.parameters(), plain.parameters(), strict=True))
