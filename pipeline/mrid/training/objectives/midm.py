"""Masked image difference modelling (equation 11).

Shapes: P pairs, N image tokens (the global one first), M hidden patches, D width.
"""

import torch
from torch import Tensor

from mrid.training.forward import ForwardPass, Values


def midm(forward: ForwardPass) -> Values:
    batch, network = forward.batch, forward.network
    paired = batch.films.paired
    if not len(paired):
        nothing = network.masked_patch.new_zeros(())
        return {"midm": nothing, "midm_target_variance": nothing}

    hidden = batch.hidden_patches + 1  # [P, M]
    text = network.dual.project_text(forward.text_states, batch.texts.layout, paired)
    rebuilt = network.dual(_masked_current(forward, hidden), forward.visual.prior, text)
    target = forward.visual.differences.detach()
    places = hidden[:, :, None].expand(-1, -1, target.shape[2])
    errors = (network.difference_head(rebuilt.gather(1, places)).float() - target.gather(1, places)).square()
    loss = errors.mean() if forward.params.midm_over_width == "mean" else errors.sum(dim=2).mean()

    share = len(paired) / batch.totals.pairs
    # Across pairs, at each place: it falls to 0 if I_d stops depending on the films.
    variance = (target - target.mean(dim=0)).square().sum(dim=0).mean() / max(len(target) - 1, 1)
    return {"midm": loss * share, "midm_target_variance": variance * share}


def _masked_current(forward: ForwardPass, hidden: Tensor) -> Tensor:
    """I_c [P, N, D] of the masked current films."""
    films, network = forward.batch.films, forward.network
    is_hidden = hidden.new_zeros(len(hidden), len(network.dual.position_embeddings), dtype=torch.bool).scatter_(
        1, hidden, True
    )
    if forward.params.mask_images == "before_encoder":
        return network.join(forward.feature_source.encode_masked(films, is_hidden[:, 1:]))
    current = forward.visual.current.index_select(0, films.paired)
    return torch.where(is_hidden[:, :, None], network.masked_patch, current)
