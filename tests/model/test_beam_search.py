from dataclasses import replace

import pytest
import torch

from benchmarks.peer import copy_peer, make_peer, peer_search
from mrid.model.decoders.search import Search, beam_search
from mrid.model.packing import Texts
from mrid.model.text_stack import TextStack
from tests import plain
from tests.tiny import TOKENS, tiny_bundle

SEARCH = Search(start=6, end=3, max_tokens=12, banned=(0, 1))


@pytest.fixture(scope="module")
def twins():
    like_the_peer = {"text_pre_norm": False, "cross_attention_pre_norm": False, "vocabulary_size": 17}
    config = tiny_bundle().network.config.model_copy(update=like_the_peer)
    peer, stack = make_peer(config, spread=0.4), TextStack(config).eval()
    peer.decoder.cls.predictions.bias.data[SEARCH.end] = 1.0
    copy_peer(peer, stack)
    return peer, stack, torch.randn(15, TOKENS, 24)


@pytest.mark.parametrize(("beams", "penalty"), [(1, 1.0), (3, 1.0), (3, 0.0), (4, 2.0)])
def test_it_writes_what_transformers_does_without_a_cache(twins, beams, penalty):
    peer, stack, visual = twins
    search = replace(SEARCH, beams=beams, length_penalty=penalty)
    reports = beam_search(stack, visual, search)
    assert reports == peer_search(peer, visual, search, use_cache=False)
    assert penalty > 1 or len(set(map(len, reports))) > 1


def test_a_batch_gives_what_its_studies_do_alone(twins):
    _, stack, visual = twins
    assert beam_search(stack, visual, SEARCH) == [beam_search(stack, study[None], SEARCH)[0] for study in visual]


def test_one_beam_is_greedy_in_a_pre_norm_stack():
    network, visual, ids = tiny_bundle().network, torch.randn(TOKENS, 24), [SEARCH.start]
    for _ in range(SEARCH.max_tokens):
        scores = plain.log_probabilities(network, plain.text(network, torch.tensor(ids), visual, causal=True)[-1])
        ids.append(int(scores[4:].argmax()) + 4)
    assert beam_search(network.text, visual[None], replace(SEARCH, beams=1, banned=range(4))) == [ids[1:]]


def test_the_packed_decoder_has_the_padded_peers_loss_and_gradients(twins):
    peer, stack, visual = twins
    texts, targets = Texts.of([[6, 9, 10], [6, 11, 12, 13, 14], [6]]), torch.arange(9) + 4
    ours = stack.logits(stack(texts, stack.project_key_values(visual[:3]), causal=True))
    padded = texts.layout.pad(texts.ids[:, None])[:, :, 0]
    theirs = peer.decoder(padded, encoder_hidden_states=visual[:3]).logits[texts.layout.real]
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    for logits in (ours, theirs):
        torch.nn.functional.cross_entropy(logits, targets).backward()
    expected = peer.decoder.bert.embeddings.word_embeddings.weight.grad
    torch.testing.assert_close(stack.words.weight.grad[1:], expected[1:], atol=1e-4, rtol=1e-3)
