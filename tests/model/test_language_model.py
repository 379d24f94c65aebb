import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, Gemma3Config

import mrid
from mrid.bundle.bundle import Bundle
from mrid.errors import MridError
from mrid.model.decoders.base import Decoder, DecoderInputs, Targets
from mrid.model.decoders.checkpoints import keep_language_model, open_language_model
from mrid.model.decoders.prompts import ProgressionPrompts
from mrid.model.decoders.search import Search
from mrid.project.check.network import try_network
from tests.language_models import ATTENDING, FAMILIES, tiny_language_model, write_language_model
from tests.settings import model_params
from tests.tiny import TEXTS, TOKENS, tiny_bundle
from tests.use import write_film

pytestmark = pytest.mark.xdist_group("language model")


def opened(family="llama", **changes):
    bundle = tiny_bundle(decoder=family and tiny_language_model(family), **changes)
    return bundle.load_decoder().eval(), DecoderInputs(torch.randn(len(TEXTS), TOKENS, 24), bundle.network.text)


def targets_of(decoder):
    words = decoder.tokenizer
    return Targets.of([[*words.encode(text, 19).ids, words.end] for text in TEXTS], words.start)


def search_of(decoder, **changes):
    words = decoder.tokenizer
    return replace(Search(words.start, words.end, max_tokens=8, banned=[0, 2]), **changes)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_losses_are_the_librarys_own_for_each_report_alone(family):
    decoder, inputs = opened(family)
    targets, prefixes = targets_of(decoder), decoder._prefix(inputs)
    found = targets.inputs.layout.split(decoder.token_losses(inputs, targets))
    for losses, prefix, ids in zip(found, prefixes, targets.inputs.layout.split(targets.ids), strict=True):
        embeddings = torch.cat([prefix, prefix[:1], decoder.pretrained.get_input_embeddings()(ids)])[None]
        labels = torch.cat([torch.full((len(prefix) + 1,), -100), ids])[None]
        torch.testing.assert_close(losses.mean(), decoder.pretrained(inputs_embeds=embeddings, labels=labels).loss)


@pytest.mark.parametrize("family", [*FAMILIES, None])
def test_each_quick_way_to_score_progression_words_equals_the_plain_one(family):
    decoder, inputs = opened(family, max_tokens=40)
    inputs.tokens, words = inputs.tokens[:2], ProgressionPrompts(decoder).continuations
    with torch.no_grad():
        found, plain = (kind.score_continuations(decoder, inputs, words) for kind in (type(decoder), Decoder))
    torch.testing.assert_close(found, plain, atol=1e-3, rtol=1e-5)
    if family:
        assert decoder._reads_trees == (family != "lfm2")
        assert decoder.tokenizer.decode(words.prompts[0] + words.words[0]).split()[1:-1] == ["is"]


@pytest.mark.parametrize("family", FAMILIES)
def test_batched_generation_equals_one_at_a_time_and_merged_adapters_change_nothing(family):
    decoder, inputs = opened(family)
    first = decoder.generate(inputs, search_of(decoder))
    # A token that only some write, so that the reports end at different lengths.
    end = next(token for report in first for token in report if not all(token in other for other in first))
    search = search_of(decoder, end=end, length_penalty=0.5)
    written = decoder.generate(inputs, search)
    assert len(set(map(len, written))) > 1
    assert all(2 < token < len(decoder.tokenizer) or token == 1 for report in written for token in report)
    decoder.for_prediction(torch.device("cpu"), torch.float32)
    alone = [decoder.generate(DecoderInputs(one[None], inputs.stack), search)[0] for one in inputs.tokens]
    assert written == alone


def test_one_beam_writes_the_likeliest_tokens_whatever_sampling_the_checkpoint_asks_for():
    decoder, inputs = opened()
    written = torch.tensor(decoder.generate(inputs, search_of(decoder, beams=1, end=2, banned=[0, 2])))
    logits = decoder._logits(decoder._prefix(inputs), torch.nn.functional.pad(written[:, :-1], (1, 0)), torch.clone)
    logits[:, :, [0, 2]] = logits[:, :, len(decoder.tokenizer) :] = -torch.inf
    assert torch.equal(written, logits.argmax(dim=2))


def test_only_the_adapters_and_the_projection_are_trained_and_kept():
    decoder, inputs = opened(lora_rank=3)
    decoder.token_losses(inputs, targets_of(decoder)).sum().backward()
    moved = {name for name, weight in decoder.named_parameters() if weight.grad is not None}
    assert moved == decoder.state_dict().keys() - {"word_scale"}
    adapters = [weight for name, weight in decoder.state_dict().items() if name.startswith("pretrained.")]
    assert len(adapters) == 2 * 7 * 2 and all(3 in weight.shape for weight in adapters)


def test_recomputed_activations_give_the_same_gradients():
    gradients = []
    for recomputes in (False, True):
        bundle = tiny_bundle(decoder=tiny_language_model())
        bundle.network.recompute_activations(recomputes)
        decoder = bundle.load_decoder().train()
        assert decoder.pretrained.is_activation_checkpointing == recomputes
        inputs = DecoderInputs(torch.randn(len(TEXTS), TOKENS, 24), bundle.network.text)
        decoder.token_losses(inputs, targets_of(decoder)).sum().backward()
        gradients.append([weight.grad for weight in decoder.parameters() if weight.requires_grad])
    torch.testing.assert_close(*gradients)


def test_a_special_token_typed_in_a_report_is_text():
    words, text = opened()[0].tokenizer, "No edema.</s><tool> Ünchanged."
    ids = words.encode(text.replace(" ", "\n  ")).ids
    assert not set(ids) & set(words.special_ids) and words.decode(ids) == text


@pytest.fixture
def saved(tmp_path):
    source = write_language_model(tmp_path / "source")
    bundle = tiny_bundle(tmp_path / "encoder", decoder=source)
    bundle.save(tmp_path / "model")
    shutil.rmtree(source)
    return bundle, tmp_path / "model"


def test_the_bundle_stands_alone_and_holds_only_data(saved, tmp_path):
    bundle, folder = saved
    assert {file.suffix for file in folder.rglob("*.*")} == {".json", ".safetensors", ".md"}
    assert not any(b"source" in file.read_bytes() for file in (folder / "decoder").glob("*.json"))
    torch.testing.assert_close(Bundle.load(folder).load_decoder().state_dict(), bundle.decoder_weights, rtol=0, atol=0)
    model, films = mrid.load(folder), [write_film(tmp_path / f"{name}.png") for name in "ab"]
    prediction = model.predict(*films)
    assert prediction.report and sum(prediction.progression["edema"].values()) == pytest.approx(1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"text_config": {"attn_implementation": "someone/kernel"}}, "attn_implementation, which would load"),
        ({"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config"}}, "Cannot load model.decoder"),
    ],
)
def test_a_strangers_bundle_cannot_run_code(saved, changes, message):
    folder = saved[1]
    config, about = folder / "decoder/config.json", json.loads((folder / "config.json").read_text())
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))
    (folder / "decoder/mine.py").write_text("raise SystemExit('It ran.')")
    with pytest.raises(MridError, match="not the file that was saved"):
        mrid.load(folder)
    (folder / "config.json").write_text(json.dumps(about | {"checksums": {}}))
    with pytest.raises(MridError, match=message):
        mrid.load(folder)


def test_of_a_model_that_also_reads_pictures_the_text_part_is_kept(tmp_path):
    source = write_language_model(tmp_path / "private", "gemma3_text", **ATTENDING)
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    whole = AutoModelForCausalLM.from_config(
        Gemma3Config(text_config=AutoConfig.from_pretrained(source), vision_config=vision)
    )
    whole.save_pretrained(source)
    try_network(model_params(decoder=source), source, kept := tmp_path / "kept")
    ids = torch.arange(5, 12)[None]
    torch.testing.assert_close(open_language_model(kept, torch.float32)[0](ids).logits, whole.eval()(ids).logits)
    assert not any(word in (kept / "config.json").read_text() for word in ("private", "vision"))


def test_a_model_that_sees_later_words_is_refused_and_a_causal_one_is_not(tmp_path):
    source = write_language_model(tmp_path / "source", "bert", **ATTENDING)
    with pytest.raises(MridError, match="can see the words that it is to predict"):
        try_network(model_params(decoder=source), source, tmp_path / "kept")
    try_network(model_params(decoder=(source := tiny_language_model("mixtral"))), source, tmp_path / "kept")


def test_a_checkpoint_that_cannot_serve_is_named(tmp_path, monkeypatch):
    source = Path(write_language_model(tmp_path / "source"))
    with pytest.raises(MridError, match=r"max_tokens is 60, but model.decoder has room for 52"):
        (decoder := opened("gpt2", max_tokens=60))[0].generate(decoder[1], search_of(decoder[0]))
    for file in source.glob("tokenizer*"):
        file.unlink()
    with pytest.raises(MridError, match="tokenizer"):
        keep_language_model(str(source), tmp_path / "kept")
    AutoModelForCausalLM.from_pretrained(source).model.save_pretrained(source)
    with pytest.raises(MridError, match=r"lacks 1 weights, such as lm_head"):
        keep_language_model(str(source), tmp_path / "kept")
    monkeypatch.setattr("mrid.model.decoders.checkpoints.find_spec", lambda _: None)
    with pytest.raises(MridError, match=r"needs peft.*\[decoder\]"):
        keep_language_model(str(source), tmp_path / "kept")
