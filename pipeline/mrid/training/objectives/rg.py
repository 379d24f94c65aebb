"""Report generation (equation 17)."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn import functional

from mrid.model.layers import Memory
from mrid.model.text_stack import TextStack
from mrid.training.batches import Targets
from mrid.training.forward import Forward, Values


def rg(forward: Forward) -> Values:
    targets, totals = forward.batch.targets, forward.batch.totals
    summed = (token_losses(forward.network.text, targets, forward.image_memory) * targets.weights).sum()
    return {"rg": summed / (totals.target_weight if forward.params.rg_over_tokens == "mean" else totals.samples)}


def token_losses(stack: TextStack, targets: Targets, image: Sequence[Memory]) -> Tensor:
    logits = stack.logits(stack(targets.inputs, image, causal=True))
    return functional.cross_entropy(logits.float(), targets.ids, reduction="none")
