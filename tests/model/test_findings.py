"""The finding heads, and the states that are decided from them."""

import pytest
import torch

from mrid.findings.decision import predict_findings
from mrid.findings.heads import LEFT, RIGHT
from mrid.findings.states import FindingState
from mrid.model.image_encoder import Encoded, ImageEncoder
from mrid.model.inputs import Study
from tests.tiny import HEADS, IMAGE_WIDTH, tiny_encoder


@pytest.fixture
def heads():
    return tiny_encoder(HEADS).heads


def test_swapping_the_films_swaps_the_directions_exactly(heads):
    now, before = heads(torch.randn(10, IMAGE_WIDTH, 3, 3)).chunk(2)
    assert torch.equal(heads.direction_logits(now, before), heads.direction_logits(before, now).flip(2))
    assert (heads.direction_logits(now, now)[:, :2].argmax(dim=2) == 1).all()


def test_the_patients_left_is_read_on_the_films_right(heads):
    grid = torch.randn(1, IMAGE_WIDTH, 4, 4)
    altered = torch.cat([grid[..., :2], grid[..., 2:] + 1], dim=3)
    moved = (heads(altered) - heads(grid)).abs()[0]
    assert moved[:, LEFT].min() > 0 and moved[:, RIGHT].max() == 0


def test_a_saved_encoder_keeps_its_heads_and_their_constants(tmp_path):
    encoder, crops = tiny_encoder(HEADS.model_copy(update={"threshold": 0.3})), torch.rand(2, 48, 48)
    encoder.save(tmp_path)
    loaded = ImageEncoder.load_saved(tmp_path)
    assert loaded.heads.config.threshold == 0.3
    torch.testing.assert_close(loaded(crops), encoder(crops))


ABSENT = [-9, 0, 0, 0]


@pytest.mark.parametrize(
    ("now", "before", "state"),  # presence, left, right and severity of an effusion
    [
        ([9, 9, -9, 50], [9, 9, -9, 0], (True, "left", "worsening", True)),
        ([9, 9, 9, 5], [9, 9, 9, 5], (True, "bilateral", "stable", True)),
        ([9, -9, 9, 50], ABSENT, (True, "right", "worsening", False)),
        (ABSENT, [9, -9, 9, 50], (False, "right", "improving", True)),
        ([-9, 0, 0, 50], ABSENT, (False, None, None, False)),
        ([9, 0, 0, 0], [-9, 0, 0, 50], (True, None, None, False)),
        ([9, 9, -9, 50], None, (True, "left", None, False)),
    ],
)
def test_a_direction_is_stated_only_for_a_finding_in_either_film(heads, now, before, state):
    def film(effusion):
        return Encoded(torch.empty(0), torch.tensor([ABSENT, effusion or ABSENT, ABSENT, [9, 0, 0, 0]]).float())

    (found,) = predict_findings(heads, [Study("now", before and "before")], {"now": film(now), "before": film(before)})
    assert found.states[1] == FindingState("pleural_effusion", *state)
    assert found.states[3].present != state[0]
    assert list(found.changes) == ["pleural_effusion"] * bool(before and (state[0] or state[3]))
