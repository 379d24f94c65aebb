import pytest
import torch

from mrid.bundle.bundle import Bundle
from mrid.model.decoders.base import DecoderInputs
from mrid.model.decoders.prompts import ProgressionPrompts
from mrid.model.layers import linear, packing_weights
from mrid.model.network import ImageFeatures
from mrid.model.packing import Layout, Texts
from mrid.text.tokenizer import ReportTokenizer
from mrid.text.vocabulary import CHEST, DIRECTIONS, PROGRESSION_FINDINGS
from tests import plain
from tests.tiny import IMAGE_WIDTH, TOKENS, tiny_bundle

SENTENCES = [[2, 9, 10, 11, 3], [2, 12, 3], [2, 13, 14, 15, 16, 17, 3]]


@pytest.fixture
def network():
    return tiny_bundle().network


def modules_called(network, run):
    called = set()
    leaves = [module for module in network.modules() if next(module.parameters(recurse=False), None) is not None]
    hooks = [leaf.register_forward_hook(lambda module, *_: called.add(module)) for leaf in leaves]
    run()
    for hook in hooks:
        hook.remove()
    return called


def leaves_of(layers, part):
    return {leaf for layer in layers for leaf in getattr(layer, part).children() if list(leaf.parameters())}


def test_the_text_roles_run_the_same_objects_but_for_what_each_adds(network):
    stack, texts, visual = network.text, Texts.of(SENTENCES), torch.randn(3, TOKENS, 24)
    encoder = modules_called(network, lambda: stack(texts))
    cross = modules_called(network, lambda: stack(texts, stack.project_key_values(visual)))
    decoder = modules_called(network, lambda: stack(texts, stack.project_key_values(visual), causal=True))
    assert cross == encoder | leaves_of(stack.layers, "cross_attention") != encoder
    assert cross - decoder == leaves_of(stack.layers, "bidirectional")
    assert decoder - cross == leaves_of(stack.layers, "causal")


def test_cro_i_is_enc_d_with_attention_to_the_text(network):
    dual, texts, films = network.dual, Texts.of(SENTENCES), torch.randn(3, TOKENS, 24)
    words = network.text(texts), texts.layout, torch.arange(3)
    encoder = modules_called(network, lambda: dual(films, dual.project_prior(films)))
    cross = modules_called(network, lambda: dual(films, dual.project_prior(films), dual.project_text(*words)))
    assert cross == encoder | leaves_of(dual.layers, "text_attention") != encoder


@pytest.mark.parametrize("causal", [True, False])
def test_only_the_decoder_cannot_see_ahead(network, causal):
    image = network.text.project_key_values(torch.randn(1, TOKENS, 24))
    one, other = (network.text(Texts.of([[2, 9, 10, last, 3]]), image, causal=causal) for last in (11, 12))
    assert torch.equal(one[:3], other[:3]) == causal
    assert not torch.allclose(one[3:], other[3:])


def test_swapping_the_films_changes_the_difference(network):
    a, b, c = torch.randn(3, 1, TOKENS, IMAGE_WIDTH)
    forward, swapped, other = (
        network.encode_images(ImageFeatures.split(torch.cat(two), 1, torch.tensor([0])), {}).tokens
        for two in ((a, b), (b, a), (a, c))
    )
    assert (forward - swapped).abs().mean() > 0.3
    assert (forward - other).abs().mean() > 0.01


def test_a_padded_layout_gives_what_a_packed_one_does(network):
    texts, image = Texts.of(SENTENCES), network.text.project_key_values(torch.randn(3, TOKENS, 24))
    padded = Texts(texts.layout.pad(texts.ids[:, None]).flatten(), Layout.padded(texts.layout.real))
    expected = network.text(texts, image)
    torch.testing.assert_close(network.text(padded, image)[texts.layout.slots], expected)
    torch.testing.assert_close(network.text(padded, image, first_only=True), expected[texts.layout.firsts])


def test_self_attention_in_the_dual_encoder_can_be_left_out():
    names = [name for name, _ in tiny_bundle(dual_self_attention=False).network.dual.named_parameters()]
    assert not any("self_attention" in name for name in names) and any("cross_attention" in name for name in names)


@pytest.mark.parametrize("spelled", [False, True])
def test_zero_shot_sums_each_directions_words_of_any_length(spelled):
    bundle = tiny_bundle(max_tokens=40)
    network, tokenizer, visual = bundle.network, bundle.tokenizer, torch.randn(2, TOKENS, 24)
    if spelled:  # no whole words, so every term takes several pieces
        from tokenizers import Tokenizer, models, pre_tokenizers

        known = tokenizer._tokenizer.get_vocab()
        spelling = Tokenizer(models.WordPiece({k: v for k, v in known.items() if v < 82}, unk_token="[UNK]"))
        spelling.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        tokenizer = ReportTokenizer(spelling)
        assert len(tokenizer.encode("worse").ids) == 5

    decoder = Bundle(network, tokenizer, None, None).load_decoder()

    def chance(finding, term):
        prompt = [tokenizer.start, *tokenizer.encode(f"{finding.replace('_', ' ')} is").ids]
        ids = torch.tensor([*prompt, *tokenizer.encode(term).ids])
        next_piece = plain.log_probabilities(network, plain.text(network, ids, visual[1], causal=True))
        return sum(next_piece[place - 1, ids[place]] for place in range(len(prompt), len(ids))).double().exp()

    answers = ProgressionPrompts(decoder)(decoder, DecoderInputs(visual, network.text))[1]
    for index in (1, 2):
        # A word that starts with another's pieces is already counted in that one's probability.
        words = [
            [t for t in CHEST.change_terms[name] if not spelled or t not in ("worsened", "worsening", "newly")]
            for name in DIRECTIONS
        ]
        sums = torch.stack([sum(chance(PROGRESSION_FINDINGS[index], term) for term in terms) for terms in words])
        torch.testing.assert_close(answers[index], (sums / sums.sum()).log().float(), atol=1e-4, rtol=1e-4)


def test_zero_shot_is_the_same_in_a_wide_model(monkeypatch):
    bundle, visual = tiny_bundle(max_tokens=40), torch.randn(2, TOKENS, 24)
    prompts = ProgressionPrompts(decoder := bundle.load_decoder())
    assert not prompts.continuations.real.all()
    expected = prompts(decoder, DecoderInputs(visual, bundle.network.text))
    monkeypatch.setattr("mrid.model.layers.WIDE", 24)
    torch.testing.assert_close(prompts(decoder, DecoderInputs(visual, bundle.network.text)), expected)


def test_the_product_for_few_rows_equals_the_usual_one():
    states, weight, bias = torch.randn(4, 3, 512), torch.randn(640, 512), torch.randn(640)
    with torch.inference_mode(), packing_weights():
        for rows in (states, states[:1]):  # Studies leave the batch as they finish.
            torch.testing.assert_close(linear(rows, weight, bias), rows @ weight.T + bias, atol=1e-3, rtol=1e-4)


def test_joined_texts_are_laid_out_as_one_batch_of_them_is():
    texts = [[1, 2], [3], [4, 5, 6], [7], [8, 9]]
    torch.testing.assert_close(Texts.joined([Texts.of(texts[:2]), Texts.of(texts[2:])]), Texts.of(texts))
    real = Texts.of(texts[:2]).layout.real
    joined = Texts.joined([Texts(torch.tensor([1, 2, 3, 0]), Layout.padded(real)), Texts.of(texts[2:])])
    assert joined.layout.pad(joined.ids[:, None])[:, :, 0].tolist() == [[*one, 0, 0][:3] for one in texts]
    assert joined.ids[joined.layout.firsts].tolist() == [1, 3, 4, 7, 8]
