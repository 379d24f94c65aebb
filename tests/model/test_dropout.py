import pytest
import torch

from mrid.model.layers import Dropout


@pytest.mark.parametrize("rate", [0.0, 0.1, 0.75, 1.0])
def test_it_drops_its_share_of_each_lane_alone_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    states = torch.ones(3, 66_667, requires_grad=True)
    out = Dropout(rate)(states)
    out.sum().backward()
    assert torch.equal(states.grad, out)
    dropped = (out.flatten()[:-1].view(-1, 4) == 0).float()
    together = torch.full((4, 4), rate**2).fill_diagonal_(rate)
    torch.testing.assert_close(dropped.T @ dropped / len(dropped), together, atol=0.01, rtol=0)
    assert out.max().item() == pytest.approx(1 / (1 - rate) if rate < 1 else 0, rel=1e-4)


def test_it_does_nothing_in_evaluation():
    states = torch.randn(5, 7)
    assert torch.equal(Dropout(0.5).eval()(states), states)


def test_adding_to_a_residual_is_the_plain_sum():
    dropout, (residual, branch) = Dropout(0.3), torch.randn(2, 5, 7)
    torch.manual_seed(0)
    expected = residual + dropout(branch)
    torch.manual_seed(0)
    torch.testing.assert_close(dropout.added_to(residual, branch), expected)
