"""Masked report modelling (equation 10)."""

from torch.nn import functional

from mrid.model.packing import Texts
from mrid.training.forward import ForwardPass, Values


def mrm(forward: ForwardPass) -> Values:
    batch, stack = forward.batch, forward.network.text
    ids, layout = batch.texts
    states = stack(Texts(ids.index_fill(0, batch.masked_tokens, forward.tokenizer.mask), layout), forward.image_memory)
    logits = stack.logits(states.index_select(0, batch.masked_tokens))
    summed = functional.cross_entropy(logits.float(), ids[batch.masked_tokens], reduction="sum")
    return {"mrm": summed / max(batch.totals.masked_tokens, 1)}
