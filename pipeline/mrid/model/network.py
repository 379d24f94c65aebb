"""Everything in MRID that is trained. It starts where the frozen image encoder ends.

Shapes: B studies, P of them with a prior, N image tokens, F the frozen encoder's width, D width.
"""

import math
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from mrid.devices import to_device
from mrid.model.config import NetworkConfig
from mrid.model.dual_encoder import Reference, standardise
from mrid.model.extensions.clinical_context import NO_CONTEXT
from mrid.model.extensions.history import History, Timing
from mrid.model.extensions.notes import Context, ContextReader
from mrid.model.feature_basis import FeatureBasis
from mrid.model.joint_encoders import DESIGNS
from mrid.model.text_stack import TextStack

INITIAL_TEMPERATURE = 0.07
TEMPERATURE_RANGE = (0.01, 0.5)


class ImageFeatures(NamedTuple):
    """The frozen encoder's features for a batch of studies."""

    current: Tensor  # [B, N, F]
    prior: Tensor  # [P, N, F]
    paired: Tensor  # [P] the rows of `current` that the priors belong to
    earlier: Tensor | None = None  # [E, N, F] the films before those priors
    timing: Timing | None = None


class VisualTokens(NamedTuple):
    tokens: Tensor  # [B, N, D] I_d, or I_c for a study with no prior (section 6.3)
    current: Tensor  # [B, N, D] I_c
    prior: Reference
    differences: Tensor  # [P, N, D] I_d, before any history


class Network(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        components = (config.local_components, config.change_components)
        self.basis = (
            FeatureBasis(config.image_grid**2 + 1, config.image_width, *components) if any(components) else None
        )
        inputs = sum(components) or config.image_width
        self.visual_projection = nn.Linear(inputs, config.width) if inputs != config.width else nn.Identity()
        self.dual = DESIGNS[config.dual_encoder](config)
        self.text = TextStack(config)
        self.masked_patch = nn.Parameter(torch.zeros(config.width))
        self.difference_head = nn.Linear(config.width, config.width)
        self.image_projection = nn.Linear(config.width, config.projection_width)
        self.text_projection = nn.Linear(config.width, config.projection_width)
        self.log_temperature = nn.Parameter(torch.tensor(math.log(INITIAL_TEMPERATURE)))
        self.match_head = nn.Linear(config.width, 1)
        # From a copy of the generator, so that turning them on changes none of the paper's starting weights.
        with torch.random.fork_rng(devices=[]):
            self.history = History(config) if config.reads_history else None
            self.context = ContextReader(config) if config.reads_context else None

    @property
    def temperature(self) -> Tensor:
        return self.log_temperature.exp()

    @torch.no_grad()
    def bound_temperature(self) -> None:
        """After the step, since clamping within it would stop the gradient for good."""
        self.log_temperature.clamp_(*map(math.log, TEMPERATURE_RANGE))

    def recompute_activations(self, enabled: bool) -> None:
        self.dual.recompute = self.text.recompute = enabled

    def cast(self, device: torch.device, dtype: torch.dtype) -> Self:
        """The basis stays in fp32: its components are small differences between large numbers."""
        basis, self.basis = self.basis, None
        self.to(dtype).basis = basis
        return self.to(device)

    def join(self, features: Tensor) -> Tensor:
        """[B, N, F] to [B, N, D]."""
        dtype = self.masked_patch.dtype
        return self.visual_projection((self.basis(features) if self.basis else features).to(dtype)).to(dtype)

    def encode_images(self, films: ImageFeatures) -> VisualTokens:
        current = self.join(films.current)
        if not len(films.paired):
            return VisualTokens(standardise(current), current, [], current[:0])
        prior = self.join(films.prior)
        reference = self.dual.project_prior(prior)
        tokens = differences = self.dual(current.index_select(0, films.paired), reference)
        if self.history:
            timing = films.timing or to_device(Timing.of([NO_CONTEXT] * len(prior)), prior.device)
            earlier = self.join(films.earlier) if films.earlier is not None and len(films.earlier) else prior[:0]
            tokens = self.history(differences, prior, earlier, timing, self.dual.position_embeddings)
        return VisualTokens(standardise(current).index_copy(0, films.paired, tokens), current, reference, differences)

    def with_context(self, tokens: Tensor, context: Context | None = None) -> Tensor:
        """What Dec_t attends to. The other objectives get no context, so that they cannot do without the films."""
        return self.context(tokens, context, self.text) if self.context else tokens

    def embed_image(self, tokens: Tensor) -> Tensor:
        """The unit vector of [IMG] in IRC's shared space."""
        return functional.normalize(self.image_projection(tokens[:, 0]).float(), dim=-1)

    def embed_text(self, summaries: Tensor) -> Tensor:
        """The unit vector of [TXT] in IRC's shared space."""
        return functional.normalize(self.text_projection(summaries).float(), dim=-1)
