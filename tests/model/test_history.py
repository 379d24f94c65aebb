import pytest
import torch

from mrid.model.building import build_network
from mrid.model.extensions.history import Timing
from mrid.model.inputs import NO_CONTEXT, ClinicalContext
from mrid.model.network import ImageFeatures
from tests import plain
from tests.settings import model_params
from tests.tiny import IMAGE_WIDTH, TEXTS, TOKENS, tiny_bundle

CONTEXTS = [ClinicalContext(2.0, (("a", 30.0), ("b", None))), NO_CONTEXT, ClinicalContext(0.1, (("c", 400.0),))]


def films():
    torch.manual_seed(0)
    current, prior, earlier = torch.randn(10, TOKENS, IMAGE_WIDTH).split([4, 3, 3])
    return ImageFeatures(current, prior, torch.tensor([0, 1, 3]), earlier)


def compare(network, contexts=CONTEXTS):
    return network.encode_images(films(), {"history": Timing.of(contexts)}).tokens


def test_a_batch_gives_what_each_study_gives_with_just_its_own_priors():
    network, batch = tiny_bundle(priors=4, intervals=True).network, films()
    history, earlier = network.extensions.history, iter(network.project(batch.earlier))
    found = compare(network)
    for row, prior, known in zip(batch.paired, network.project(batch.prior), CONTEXTS, strict=True):
        intervals = [
            history.interval((torch.tensor(days).log() - history.landmarks).tanh()) if days else 0
            for days in (known.days, *dict(known.earlier).values())
        ]
        priors = [prior, *(next(earlier) for _ in known.earlier)]
        memory = [
            film + network.dual.position_embeddings + intervals[k] + history.earlier.turns[k]
            for k, film in enumerate(priors)
        ]
        states = plain.difference(network, network.project(batch.current)[row], prior) + intervals[0]
        states = plain.cross_attention(history.earlier.cross_attention, states, torch.cat(memory))
        expected = plain.standardised(plain.feed_forward(history.earlier.feed_forward, states))
        torch.testing.assert_close(found[row], expected)
    torch.testing.assert_close(found[2], plain.standardised(network.project(batch.current)[2]))


@pytest.mark.parametrize(
    "changed",
    [ClinicalContext(9.0, (("a", 30.0), ("b", None))), ClinicalContext(2.0, (("a", 300.0), ("b", None)))],
    ids=["the latest prior's", "an earlier one's"],
)
def test_an_interval_changes_its_own_study_alone(changed):
    network = tiny_bundle(priors=3, intervals=True).network
    before, after = (compare(network, [first, *CONTEXTS[1:]]) for first in (CONTEXTS[0], changed))
    assert (before[0] - after[0]).abs().max() > 1e-3 and torch.equal(before[1:], after[1:])


def test_it_starts_as_the_papers_model_and_is_absent_when_off():
    networks = []
    for options in ({}, {"priors": 3, "intervals": True}):
        torch.manual_seed(0)
        networks.append(build_network(model_params(**options), (TOKENS, IMAGE_WIDTH), TEXTS)[0].eval())
    paper, extended = networks
    torch.testing.assert_close(compare(extended), compare(paper), atol=1e-4, rtol=1e-4)
    assert {name.split(".")[1] for name in extended.state_dict().keys() ^ paper.state_dict().keys()} == {"history"}
    assert not paper.extensions
