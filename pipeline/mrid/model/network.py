"""Everything in MRID that the curriculum trains, but for the objectives' own heads. It follows the image encoder.

Shapes: B studies, P of them with a prior, N image tokens, F the frozen encoder's width, D width.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from mrid.devices import autocast
from mrid.findings.state_tokens import StateTokens
from mrid.model.config import AdapterConfig, NetworkConfig
from mrid.model.decoders.base import DecoderInputs
from mrid.model.dual_encoder import DESIGNS, standardize
from mrid.model.extensions.base import Extension
from mrid.model.extensions.history import History
from mrid.model.extensions.notes import NotesReader
from mrid.model.inputs import Study
from mrid.model.packing import Texts
from mrid.model.plugged import find_part
from mrid.model.text_stack import TextStack
from mrid.text.tokenizer import ReportTokenizer

INITIAL_TEMPERATURE = 0.07
TEMPERATURE_RANGE = (0.01, 0.5)

EXTENSIONS: dict[str, type[Extension]] = {
    "history": History,
    "notes": NotesReader,
    "state_tokens": StateTokens,
}
# Each enabled extension's inputs for a batch, under its name. It is empty for the paper's model.
Conditioning = dict[str, Any]


class ImageFeatures(NamedTuple):
    """The frozen encoder's features for a batch of studies."""

    current: Tensor  # [B, N, F]
    prior: Tensor  # [P, N, F]
    paired: Tensor  # [P] the rows of `current` that the priors belong to
    earlier: Tensor  # [E, N, F] the films before those priors

    @classmethod
    def split(cls, features: Tensor, studies: int, paired: Tensor) -> Self:
        """From the features of all the films, in `FilmOrder`."""
        current, prior, earlier = features.tensor_split([studies, studies + len(paired)])
        return cls(current, prior, paired, earlier)


class VisualTokens(NamedTuple):
    tokens: Tensor  # [B, N, D] I_d, or I_c for a study with no prior (section 6.3)
    current: Tensor  # [B, N, D] I_c
    prior: Any  # as `DualEncoder.project_prior` gives it
    differences: Tensor  # [P, N, D] I_d, before any extension


class Network(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config, adapter = config, config.adapter
        self.adapter = FeatureAdapter(adapter, config.image_grid**2 + 1, config.image_width) if adapter else None
        inputs = adapter.local + adapter.shared if adapter else config.image_width
        self.visual_projection = nn.Linear(inputs, config.width) if inputs != config.width else nn.Identity()
        self.dual = find_part(DESIGNS, "model.dual_encoder", config.dual_encoder, config)(config)
        self.text = TextStack(config)
        self.image_projection = nn.Linear(config.width, config.projection_width)
        self.text_projection = nn.Linear(config.width, config.projection_width)
        self.log_temperature = nn.Parameter(torch.tensor(math.log(INITIAL_TEMPERATURE)))
        self.extensions = nn.ModuleDict()
        # From a copy of the generator, so that turning one on changes no other starting weight.
        for name, kind in EXTENSIONS.items():
            if kind.is_enabled(config):
                with torch.random.fork_rng(devices=[]):
                    self.extensions[name] = kind(config)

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
        """The adapter stays in fp32."""
        adapter, self.adapter = self.adapter, None
        self.to(dtype).adapter = adapter
        return self.to(device)

    def collate(self, studies: Sequence[Study], tokenizer: ReportTokenizer) -> Conditioning:
        return {name: extension.collate(studies, tokenizer) for name, extension in self._extensions()}

    def read(self, reports: Sequence[str], tokenizer: ReportTokenizer) -> Texts:
        """Each as [TXT] report [SEP], for Enc_t and Cro_t."""
        most = self.config.max_tokens
        return Texts.of([[tokenizer.cls_id, *tokenizer.encode(text, most).ids, tokenizer.end] for text in reports])

    def project(self, features: Tensor) -> Tensor:
        """[B, N, F] to [B, N, D]."""
        dtype = self.log_temperature.dtype
        return self.visual_projection((self.adapter(features) if self.adapter else features).to(dtype)).to(dtype)

    def encode_images(self, images: ImageFeatures, conditioning: Conditioning) -> VisualTokens:
        current = self.project(images.current)
        if not len(images.paired):
            return VisualTokens(standardize(current), current, [], current[:0])
        prior = self.project(images.prior)
        reference = self.dual.project_prior(prior)
        tokens = differences = self.dual(current.index_select(0, images.paired), reference)
        earlier = self.project(images.earlier) if len(images.earlier) else prior[:0]
        for name, extension in self._extensions():
            tokens = extension.after_comparison(conditioning[name], tokens, prior, earlier)
        return VisualTokens(standardize(current).index_copy(0, images.paired, tokens), current, reference, differences)

    def decoder_inputs(self, tokens: Tensor, conditioning: Conditioning) -> DecoderInputs:
        """What the decoder reads: `tokens` itself, unless an extension adds its own."""
        added = [one.decoder_tokens(conditioning[name], len(tokens), self.text) for name, one in self._extensions()]
        extra = [more.to(tokens.dtype) for more in added if more is not None]
        return DecoderInputs(torch.cat([tokens, *extra], dim=1) if extra else tokens, self.text)

    def embed_image(self, tokens: Tensor) -> Tensor:
        """The unit vector of [IMG] in IRC's shared space."""
        return functional.normalize(self.image_projection(tokens[:, 0]).float(), dim=-1)

    def embed_text(self, summaries: Tensor) -> Tensor:
        """The unit vector of [TXT] in IRC's shared space."""
        return functional.normalize(self.text_projection(summaries).float(), dim=-1)

    def _extensions(self) -> Iterator[tuple[str, Extension]]:
        return ((name, module) for name, module in self.extensions.items() if isinstance(module, Extension))


class FeatureAdapter(nn.Module):
    """A fixed linear map on the backbone's output, which some bundles of format 1 were trained behind.

    Each token becomes its own first `local` components, followed by `shared` ones of the whole film.
    Shapes: B films, C whitened components, R regions and the global token.
    """

    mean: Tensor
    whiten: Tensor
    summarize: Tensor

    def __init__(self, config: AdapterConfig, tokens: int, width: int) -> None:
        super().__init__()
        self.config = config
        self.register_buffer("mean", torch.zeros(tokens, width))
        self.register_buffer("whiten", torch.zeros(width, config.components))
        self.register_buffer("summarize", torch.zeros((config.regions**2 + 1) * config.components, config.shared))

    def forward(self, features: Tensor) -> Tensor:
        """[B, N, F] to [B, N, local + shared]. In fp32, since the shared components are small differences."""
        tokens = features.shape[1]
        with autocast(features.device, enabled=False):
            whitened = (features.float() - self.mean) @ self.whiten  # [B, N, C]
            grid = whitened[:, 1:].mT.unflatten(2, (math.isqrt(tokens - 1), -1))
            regions = functional.adaptive_avg_pool2d(grid, self.config.regions).flatten(1)
            shared = torch.cat([whitened[:, 0], regions], dim=1) @ self.summarize
        return torch.cat([whitened[:, :, : self.config.local], shared[:, None].expand(-1, tokens, -1)], dim=2)
