"""IRC's slowly moving copy of the encoders, and its queue of their embeddings (section 4.3)."""

import re
from copy import deepcopy
from dataclasses import replace

import torch
from torch import Tensor, nn

from mrid.model.network import Network
from mrid.training.features import FeatureSource, OnlineFeatures
from mrid.training.forward import ForwardPass

EMPTY = -1
# Parts that neither embedding passes through.
UNUSED = re.compile(r"text\..*(causal|cross_attention|word_head)|dual\..*text_attention")


class MomentumEncoders(nn.Module):
    """The image encoder is copied only if it is being trained. Otherwise both models read the same features."""

    def __init__(self, network: Network, features: FeatureSource, momentum: float) -> None:
        super().__init__()
        self.copy, self._momentum = deepcopy(network), momentum
        for name in [name for name, _ in self.copy.named_modules() if UNUSED.fullmatch(name)][::-1]:
            self.copy.set_submodule(name, nn.Identity())
        self._live_and_slow = None
        if isinstance(features, OnlineFeatures) and any(one.requires_grad for one in features.encoder.parameters()):
            self.image_encoder = deepcopy(features.encoder)
            self._live_and_slow = features, replace(features, encoder=self.image_encoder)
        self.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> "MomentumEncoders":
        return super().train(False)

    @torch.no_grad()
    def follow(self, network: Network) -> None:
        self._move_towards(self.copy, network)
        if self._live_and_slow:
            self._move_towards(self.image_encoder, self._live_and_slow[0].encoder)

    @torch.no_grad()
    def forward(self, shared: ForwardPass) -> tuple[Tensor, Tensor]:
        batch = shared.batch
        features = self._live_and_slow[1].encode(batch.images) if self._live_and_slow else shared.features
        images = self.copy.embed_image(self.copy.encode_images(features, batch.conditioning).tokens)
        return images, self.copy.embed_text(self.copy.text(batch.texts, first_only=True))

    def _move_towards(self, slow: nn.Module, live: nn.Module) -> None:
        own, targets = dict(slow.named_parameters()), dict(live.named_parameters())
        torch._foreach_lerp_(list(own.values()), [targets[name] for name in own], 1 - self._momentum)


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
        if not (count := min(len(keys), len(self.keys))):
            return
        slots = (self.written + torch.arange(count, device=keys.device)) % len(self.keys)
        for stored, new in ((self.images, images), (self.texts, texts), (self.keys, keys)):
            stored.index_copy_(0, slots, new[-count:])
        self.written += count
