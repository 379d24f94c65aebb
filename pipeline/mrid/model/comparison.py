"""Starting weights for equations 3 to 5, under which Enc_d's first layer subtracts the prior from the current film.

From random weights, a small cohort cannot teach which token to compare with, or that comparing means subtracting.
So seven channels carry no features, only S and the time, and the first queries and keys match on those.
"""

import math

import torch
from torch import nn

from mrid.errors import MridError
from mrid.model.dual_encoder import AsymmetricEncoder, position_frequencies
from mrid.model.layers import SelfAttention
from mrid.model.network import Network

MARGIN = 8.0  # in logits, by which a token's match in the prior leads any other token
COMPARED_SHARE = 2 / 3  # of the channels. The rest keep what has not changed.
# Of the projection's usual starting weights. A change is small beside S, and would be slow to be noticed.
KEPT_GAIN, COMPARED_GAIN = 2.0, 4.0
MATCHING_CHANNELS = 6


@torch.no_grad()
def start_as_comparison(network: Network) -> None:
    config, dual = network.config, _papers_encoder(network)
    width, head_width, quarter = config.width, config.width // config.heads, config.width // 4
    # The shortest wave of S that does not repeat across the film. Its longest wave hardly varies.
    frequencies = position_frequencies(width)[:-1]
    waves = (frequencies * config.image_grid <= 2 * math.pi).nonzero()[:, 0].tolist()
    if head_width < MATCHING_CHANNELS or not waves or dual.feature_channels is None:
        raise MridError("The model is too narrow for model.comparison_start. Raise model.width, or set that to false.")
    place, is_prior, is_patch = [waves[0] + part * quarter for part in range(4)], quarter - 1, 2 * quarter - 1
    matching, empty = [*place, is_patch, is_prior], 3 * quarter - 1
    for values in (dual.feature_channels, dual.current_time, dual.prior_time):
        values[[*matching, empty]] = 0
    dual.prior_time[is_prior] = 1

    # One head's logit is the nearness of two places, less a margin for a patch, plus one for the prior. The first
    # margin leaves the global token, which has no place, to its own kind. The second is for the symmetric design.
    gain = math.sqrt(MARGIN * math.sqrt(head_width) / (1 - math.cos(frequencies[waves[0]])))
    keys, bias = torch.zeros(head_width, width), torch.zeros(head_width)
    keys[range(MATCHING_CHANNELS), matching] = gain
    queries = keys * (torch.arange(head_width) < len(place))[:, None]
    queries[: len(place), empty] = -gain  # This gives back the mean, which the norm takes from every channel.
    bias[len(place) : MATCHING_CHANNELS] = torch.tensor([-MARGIN, MARGIN]) * math.sqrt(head_width) / gain

    layer, is_compared = dual.each_layer()[0], (torch.arange(width) < COMPARED_SHARE * width) & dual.feature_channels
    attention = layer.cross_attention
    attention.query.weight.copy_(queries.repeat(config.heads, 1))
    attention.query.bias.copy_(bias.repeat(config.heads))
    attention.key_value.weight.copy_(torch.cat([keys.repeat(config.heads, 1), torch.eye(width)]))
    attention.key_value.bias.zero_()
    attention.start_silent()
    attention.output.weight.sub_(is_compared.float().diag())
    if isinstance(layer.self_attention, SelfAttention):
        layer.self_attention.start_silent()
    if isinstance(network.visual_projection, nn.Linear):
        network.visual_projection.weight *= torch.where(is_compared, COMPARED_GAIN, KEPT_GAIN)[:, None]


def comparison_weights(network: Network) -> list[nn.Parameter]:
    layer = (dual := _papers_encoder(network)).each_layer()[0]
    return [dual.current_time, dual.prior_time, *layer.self_attention.parameters(), *layer.cross_attention.parameters()]


def _papers_encoder(network: Network) -> AsymmetricEncoder:
    if not isinstance(network.dual, AsymmetricEncoder):
        name = network.config.dual_encoder
        raise MridError(f"model.comparison_start is for the paper's encoders, and not for '{name}'. Set it to false.")
    return network.dual
