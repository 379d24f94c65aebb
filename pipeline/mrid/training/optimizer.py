"""AdamW, by PyTorch's fused function. Its optimizer classes all import its compiler, which takes most of a second."""

from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw

EPSILON = 1e-8


class AdamW:
    """As `torch.optim.AdamW`, for `param_groups` that each have `params`, `lr` and `weight_decay`."""

    def __init__(self, param_groups: list[dict[str, Any]], betas: tuple[float, float]) -> None:
        self.param_groups, self._betas = param_groups, betas
        self._weights: list[Tensor] = [weight for group in param_groups for weight in group["params"]]
        # Once a weight has had a gradient: the running means of that and of its square, and its number of steps.
        self._state: dict[Tensor, list[Tensor]] = {}

    def zero_grad(self) -> None:
        for weight in self._weights:
            weight.grad = None

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            if not (weights := [weight for weight in group["params"] if weight.grad is not None]):
                continue
            means, squares, steps = map(list, zip(*map(self._state_of, weights), strict=True))
            adamw(
                weights,
                [weight.grad for weight in weights],
                exp_avgs=means,
                exp_avg_sqs=squares,
                max_exp_avg_sqs=[],
                state_steps=steps,
                lr=group["lr"],
                weight_decay=group["weight_decay"],
                beta1=self._betas[0],
                beta2=self._betas[1],
                eps=EPSILON,
                fused=True,
                amsgrad=False,
                maximize=False,
            )

    def state_dict(self) -> dict[int, list[Tensor]]:
        return {place: self._state[weight] for place, weight in enumerate(self._weights) if weight in self._state}

    def load_state_dict(self, state: dict[int, list[Tensor]]) -> None:
        for place, saved in state.items():
            for own, values in zip(self._state_of(self._weights[place]), saved, strict=True):
                own.copy_(values)

    def _state_of(self, weight: Tensor) -> list[Tensor]:
        if weight not in self._state:
            steps = torch.zeros((), dtype=torch.float32, device=weight.device)
            self._state[weight] = [torch.zeros_like(weight), torch.zeros_like(weight), steps]
        return self._state[weight]
