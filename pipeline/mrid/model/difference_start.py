"""Starting weights with which Enc_d already computes "this patch, minus the same patch of the prior".

A small model otherwise spends its first thousands of steps finding that alignment. Every weight set here is trained
afterwards.

Shapes: N image tokens, D width, R directions for places, K the visual_projection's inputs.
"""

import torch
from torch import Tensor, nn

from mrid.errors import MridError
from mrid.model.dual_encoder import sinusoidal_positions
from mrid.model.network import Network

# How much more a patch attends to its own place than to an unrelated one, in logits.
SAME_PLACE_LOGIT = 16.0
IMAGE_GAIN = 2.0


def split_width(grid: int, width: int, heads: int) -> tuple[Tensor, Tensor]:
    """Directions [R, D] that tell places apart, and orthonormal ones [2K, D] that places leave free."""
    places = sinusoidal_positions(grid, width)[1:]
    # What all places have in common, and what a layer norm removes, can carry nothing: set both aside.
    free = torch.linalg.svd(torch.stack([places.mean(dim=0), torch.ones(width)])).Vh[2:]
    _, strengths, rotation = torch.linalg.svd(places @ free.T)
    directions = rotation @ free
    rank = min(int((strengths > 0.02 * strengths[0]).sum()), width // heads)
    if grid < 2 or len(directions) - rank < 2:
        raise MridError("model.difference_start needs more room. Raise model.width, or the number of patches.")
    return directions[:rank] / strengths[:rank, None].sqrt(), directions[rank:]


@torch.no_grad()
def start_as_difference(network: Network) -> None:
    """Use the width in three parts: places, the current film's features, and a copy less the prior's."""
    config, dual = network.config, network.dual
    locate, free = split_width(config.image_grid, config.width, config.heads)
    kept, subtracted = free[: 2 * (config.local_components + config.change_components)].chunk(2)
    _set(network.visual_projection, (kept + subtracted).T)
    # A constant in every token gives Adam one large direction to chase, which drowns the small ones that matter.
    for time in (dual.current_time, dual.prior_time):
        time.sub_(dual.position_embeddings.mean(dim=0))

    # Every head matches places alone, so that a lesion cannot hide by attending to something like itself.
    head_width = config.width // config.heads
    own_logit = (dual.position_embeddings[1:] @ locate.T).square().sum(dim=1).mean() / head_width**0.5
    match = nn.functional.pad(locate * (SAME_PLACE_LOGIT / own_logit).sqrt(), (0, 0, 0, head_width - len(locate)))
    match = match.repeat(config.heads, 1)
    first = dual.each_layer()[0].cross_attention
    _set(first.query, match)
    _set(first.key_value, torch.cat([match, torch.eye(config.width)]))
    _set(first.output, -subtracted.T @ subtracted)


@torch.no_grad()
def start_listening(network: Network) -> None:
    """Let an untrained text stack hear the image and earlier words at full strength, which default weights mute."""
    width = network.config.width
    for layer in network.text.each_layer():
        nn.init.eye_(layer.bidirectional.query_key_value.weight[2 * width :])
        nn.init.orthogonal_(layer.cross_attention.key_value.weight[width:], gain=IMAGE_GAIN)
        for attention in (layer.bidirectional, layer.cross_attention):
            nn.init.orthogonal_(attention.output.weight)


def _set(linear: nn.Module, weight: Tensor) -> None:
    linear.load_state_dict({"weight": weight, "bias": torch.zeros(len(weight))})
