"""Report generation (equation 17).

Shapes: T target pieces, W of Table A1's words, C directions, V vocabulary.
"""

from collections.abc import Sequence

from torch import Tensor
from torch.nn import functional

from mrid.model.layers import KeyValues
from mrid.model.text_stack import TextStack
from mrid.training.batches import Directions, Targets
from mrid.training.forward import ForwardPass, Values


def rg(forward: ForwardPass) -> Values:
    batch, params = forward.batch, forward.params
    logits = next_token_logits(forward.network.text, batch.targets, forward.decoder_memory)
    summed = functional.cross_entropy(logits, batch.targets.ids, reduction="sum")
    if params.direction_weight:
        summed = summed + params.direction_weight * _direction_loss(logits, batch.directions)
    return {"rg": summed / (batch.totals.targets if params.rg_over_tokens == "mean" else batch.totals.samples)}


def next_token_logits(stack: TextStack, targets: Targets, image: Sequence[KeyValues]) -> Tensor:
    """[T, V]."""
    return stack.logits(stack(targets.inputs, image, causal=True)).float()


def _direction_loss(logits: Tensor, directions: Directions) -> Tensor:
    """Where a change word is due, the surprise at its direction given that some change word comes.

    Weighting those words' own loss instead would teach the decoder to write them more often than reports do.
    """
    words = logits.index_select(0, directions.places).index_select(1, directions.words)
    grouped = words[:, None].masked_fill(directions.other_class, float("-inf")).logsumexp(dim=2)
    return functional.cross_entropy(grouped, directions.classes, reduction="sum")
