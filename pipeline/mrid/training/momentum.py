"""IRC's slowly moving copy of the encoders, and its queue of their embeddings (section 4.3)."""

import re
from copy import deepcopy

import torch
from torch import Tensor, nn

from mrid.model.network import ImageFeatures, Network
from mrid.model.packing import Texts

EMPTY = -1
# Parts that neither embedding passes through.
UNUSED = re.compile(r"text\..*(causal|cross_attention|word_head)|.*text_attention|difference_head|match_head|context")


class MomentumEncoders(nn.Module):
    """The frozen image encoder needs no copy: both models read the same features."""

    def __init__(self, network: Network, momentum: float) -> None:
        super().__init__()
        self.copy = deepcopy(network).requires_grad_(False).eval()
        self._momentum = momentum
        for name in [name for name, _ in self.copy.named_modules() if UNUSED.fullmatch(name)][::-1]:
            self.copy.set_submodule(name, nn.Identity())

    def train(self, mode: bool = True) -> "MomentumEncoders":
        return super().train(False)

    @torch.no_grad()
    def follow(self, network: Network) -> None:
        live, own = dict(network.named_parameters()), dict(self.copy.named_parameters())
        torch._foreach_lerp_(list(own.values()), [live[name] for name in own], 1 - self._momentum)

    @torch.no_grad()
    def forward(self, films: ImageFeatures, texts: Texts) -> tuple[Tensor, Tensor]:
        images = self.copy.embed_image(self.copy.encode_images(films).tokens)
        return images, self.copy.embed_text(self.copy.text(texts, first_only=True))


class Queue(nn.Module):
    """The latest momentum embeddings, each with its report's key. Any batch size fits: it wraps around."""

    images: Tensor
    texts: Tensor
    keys: Tensor
    written: Tensor

    def __init__(self, length: int, width: int) -> None:
        super().__init__()
        self.register_buffer("images", torch.zeros(length, width))
        self.register_buffer("texts", torch.zeros(length, width))
        self.register_buffer("keys", torch.full((length,), EMPTY))
        self.register_buffer("written", torch.tensor(0))

    def push(self, images: Tensor, texts: Tensor, keys: Tensor) -> None:
        count = min(len(keys), len(self.keys))
        places = (self.written + torch.arange(count, device=keys.device)) % len(self.keys)
        for stored, new in ((self.images, images), (self.texts, texts), (self.keys, keys)):
            stored.index_copy_(0, places, new[-count:])
        self.written += count
