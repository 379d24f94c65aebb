"""Our AdamW against PyTorch's class."""

import io

import torch

from mrid.training.optimizer import AdamW

BETAS = (0.9, 0.98)


def groups_of(weights):
    return [{"params": weights[:2], "weight_decay": 0.1, "lr": 0}, {"params": weights[2:], "weight_decay": 0, "lr": 0}]


def take_step(optimizer, weights, step):
    """The first weight gets a gradient only from step 3 on, and the last only in even steps."""
    optimizer.zero_grad()
    used = weights[step < 3 : 3 - step % 2]
    sum((weight * step).sin().sum() for weight in used).backward()
    for place, group in enumerate(optimizer.param_groups):
        group["lr"] = 0.01 * (step + place)
    optimizer.step()


def test_it_moves_the_weights_exactly_as_pytorchs_does_also_after_a_resume():
    torch.manual_seed(0)
    start = [torch.randn(5, 7), torch.randn(4, 3, 3, 3).to(memory_format=torch.channels_last), torch.randn(9)]
    ours, plain = ([one.clone().requires_grad_() for one in start] for _ in range(2))
    optimizer, reference = AdamW(groups_of(ours), BETAS), torch.optim.AdamW(groups_of(plain), betas=BETAS, fused=True)
    for step in range(1, 7):
        take_step(optimizer, ours, step)
        take_step(reference, plain, step)
        assert all(map(torch.equal, ours, plain))
        torch.save(optimizer.state_dict(), saved := io.BytesIO())
        optimizer = AdamW(groups_of(ours), BETAS)
        optimizer.load_state_dict(torch.load(io.BytesIO(saved.getvalue()), weights_only=True))
    assert not any(map(torch.equal, ours, start))
