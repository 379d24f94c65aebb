"""Section 6.1's optimizer: AdamW, with a linear warm-up and then cosine decay."""

import math
from collections import defaultdict

from torch import nn
from torch.optim import AdamW

from mrid.model.backbones import Backbone
from mrid.params.training import Duration, TrainParams


def make_optimizer(model: nn.Module, train: TrainParams) -> AdamW:
    """Biases, norms and the temperature do not decay. Each group takes its `share` of the learning rate."""
    backbones = [module for module in model.modules() if isinstance(module, Backbone)]
    limits = {weight: one.max_learning_rate for one in backbones for weight in one.parameters()}
    members = defaultdict(list)
    for weight in (weight for weight in model.parameters() if weight.requires_grad):
        share = min(limits.get(weight, math.inf) / train.learning_rate, 1.0)
        members[share, train.weight_decay if weight.ndim > 1 else 0.0].append(weight)
    groups = [{"params": weights, "share": share, "weight_decay": decay} for (share, decay), weights in members.items()]
    return AdamW(groups, lr=train.learning_rate, betas=(0.9, train.beta2), fused=True)


def count_steps(duration: Duration, samples: int, batch_size: int) -> int:
    steps = math.ceil(duration.epochs * samples / batch_size)
    return steps if duration.max_steps is None else min(steps, duration.max_steps)


def learning_rate(step: int, steps: int, train: TrainParams) -> float:
    """A function of the step, counted from 0, so a resume has no schedule to restore."""
    warm_steps = math.ceil(train.warmup * steps)
    if step < warm_steps:
        return train.learning_rate * (step + 1) / warm_steps
    return train.learning_rate * (1 + math.cos(math.pi * (step - warm_steps) / (steps - warm_steps))) / 2
