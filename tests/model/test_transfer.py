import pytest
import torch

from mrid.findings.heads import NO_HEADS, carry_heads, joined_heads, not_taught
from mrid.findings.states import HeadsConfig
from mrid.model.building import carry_network, extend_tokenizer
from mrid.text.tokenizer import ReportTokenizer
from mrid.text.vocabulary import FINDINGS
from tests.settings import model_params
from tests.tiny import EVERYTHING, HEADS, IMAGE_WIDTH, TEXTS, tiny_bundle, tiny_encoder

TAUGHT = HeadsConfig(findings=("edema", "fracture"), with_side=(), with_direction=("edema",), with_stable=())


def test_heads_are_joined_and_keep_their_constants_only_if_nothing_is_taught():
    known = HEADS.model_copy(update={"threshold": 0.2})
    joined = joined_heads(known, TAUGHT, [name for name in FINDINGS if name != "cardiomegaly"])
    assert joined == HeadsConfig(
        findings=("edema", "pleural_effusion", "fracture", "no_finding"),
        with_side=("pleural_effusion",),
        with_direction=("edema", "pleural_effusion"),
        with_stable=("pleural_effusion",),
    )
    assert not_taught(joined, TAUGHT) == ["pleural_effusion", "no_finding"]
    assert joined_heads(known, NO_HEADS, known.findings) == known


def test_a_carried_head_scores_its_finding_as_before_wherever_that_now_stands():
    parent = tiny_encoder(HEADS).heads
    parent.norm.running_mean += 1
    heads = carry_heads(parent, joined_heads(HEADS, TAUGHT, FINDINGS))
    places, grid = [heads.config.findings.index(name) for name in HEADS.findings], torch.randn(2, IMAGE_WIDTH, 3, 3)
    assert places == [1, 2, 0, 4]
    torch.testing.assert_close(heads(grid)[:, places], parent(grid))
    torch.testing.assert_close(heads.stable_margin[places], parent.stable_margin)
    torch.testing.assert_close(heads.norm.running_mean, parent.norm.running_mean)


@pytest.mark.parametrize("parents_additions", [{}, EVERYTHING | {"priors": 2}])
def test_a_network_keeps_every_weight_as_it_gains_words_positions_findings_and_context(parents_additions):
    parent = tiny_bundle(heads=HEADS, **parents_additions).network
    words, findings = parent.config.vocabulary_size, ("fracture", *reversed(HEADS.findings))
    child = carry_network(parent, model_params(**EVERYTHING, max_tokens=40), words + 3, findings)
    known, weights = parent.state_dict(), child.state_dict()
    for name in ("extensions.state_tokens.findings", "extensions.state_tokens.own"):
        assert torch.equal(weights[name][1:].flip(0), known.pop(name))
    assert all(
        torch.equal(weights[name][: len(one)] if one.ndim else weights[name], one) for name, one in known.items()
    )
    assert (len(child.text.word_bias), len(child.text.positions.weight)) == (words + 3, 42)
    assert set(child.extensions) == {"history", "notes", "state_tokens"}


def test_a_tokenizer_keeps_its_ids_and_gains_whole_words_and_letters():
    parent = ReportTokenizer.from_texts(TEXTS, 100)
    child = extend_tokenizer(parent, ReportTokenizer.from_texts(["The kerley øre"], 100))
    assert child.encode(TEXTS[0]).ids.tolist() == parent.encode(TEXTS[0]).ids.tolist()
    assert (len(parent.encode("kerley").ids), len(child.encode("kerley").ids)) == (6, 1)
    assert child.decode(child.encode("kerley øl [MASK]").ids[:3]) == "Kerley øl"
    assert child.special_ids == parent.special_ids and len(child) == len(parent) + 4
