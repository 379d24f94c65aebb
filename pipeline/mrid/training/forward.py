"""What the objectives of one batch have in common. Each part is computed once, and only if one asks for it.

Shapes: B studies, T packed tokens, D width, E the width of IRC's shared space.
"""

from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from mrid.distributed import DistributedContext
from mrid.model.decoders.base import Decoder, DecoderInputs
from mrid.model.layers import KeyValues
from mrid.model.network import ImageFeatures, Network, VisualTokens
from mrid.text.tokenizer import ReportTokenizer
from mrid.training.batches import Batch
from mrid.training.features import FeatureSource


@dataclass
class ForwardPass:
    batch: Batch
    network: Network
    feature_source: FeatureSource
    tokenizer: ReportTokenizer
    decoder: Decoder
    distributed: DistributedContext

    @cached_property
    def features(self) -> ImageFeatures:
        return self.feature_source.encode(self.batch.images)

    @cached_property
    def visual(self) -> VisualTokens:
        return self.network.encode_images(self.features, self.batch.conditioning)

    @cached_property
    def decoder_inputs(self) -> DecoderInputs:
        """I_d, and any extension's tokens."""
        inputs = self.network.decoder_inputs(self.visual.tokens, self.batch.conditioning)
        return self._image_alone if inputs.tokens is self.visual.tokens else inputs

    @property
    def image_key_values(self) -> list[KeyValues]:
        """I_d's, for Cro_t."""
        return self._image_alone.key_values

    @property
    def decoder_key_values(self) -> list[KeyValues]:
        """Those of I_d and of any extension's tokens, for Dec_t."""
        return self.decoder_inputs.key_values

    @cached_property
    def _image_alone(self) -> DecoderInputs:
        return DecoderInputs(self.visual.tokens, self.network.text)

    @cached_property
    def text_states(self) -> Tensor:
        """Equation 2's output, [T, D]."""
        return self.network.text(self.batch.texts)

    @cached_property
    def image_embeddings(self) -> Tensor:
        """Unit vectors [B, E]."""
        return self.network.embed_image(self.visual.tokens)

    @cached_property
    def text_embeddings(self) -> Tensor:
        """Unit vectors [B, E]."""
        return self.network.embed_text(self.text_states.index_select(0, self.batch.texts.layout.firsts))
