"""Masked report modelling (equation 10)."""

from torch.nn import functional

from mrid.model.packing import Texts
from mrid.training.forward import Forward, Values


def mrm(forward: Forward) -> Values:
    batch, stack = forward.batch, forward.network.text
    ids, layout = batch.texts
    states = stack(Texts(ids.index_fill(0, batch.masked_pieces, forward.tokenizer.mask), layout), forward.image_memory)
    logits = stack.logits(states.index_select(0, batch.masked_pieces))
    summed = functional.cross_entropy(logits.float(), ids[batch.masked_pieces], reduction="sum")
    return {"mrm": summed / max(batch.totals.masked_pieces, 1)}
