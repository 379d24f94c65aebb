"""What the objectives of one batch have in common. Each part is computed once, and only if one asks for it."""

from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from mrid.distributed import DistributedContext
from mrid.model.layers import KeyValues
from mrid.model.network import ImageFeatures, Network, VisualTokens
from mrid.params.training import ObjectiveParams
from mrid.text.tokenizer import ReportTokenizer
from mrid.training.batches import Batch
from mrid.training.features import FeatureSource
from mrid.training.momentum import MomentumEncoders, Queue

# An objective's loss under its name, and any diagnostics. Summed over a step's batches, they give the step's values.
Values = dict[str, Tensor]


@dataclass
class ForwardPass:
    batch: Batch
    network: Network
    feature_source: FeatureSource
    tokenizer: ReportTokenizer
    params: ObjectiveParams
    distributed: DistributedContext
    momentum: MomentumEncoders | None = None
    queue: Queue | None = None
    momentum_source: FeatureSource | None = None  # only if the image encoder is being trained

    @cached_property
    def films(self) -> ImageFeatures:
        return self.feature_source.encode(self.batch.films)

    @property
    def momentum_films(self) -> ImageFeatures:
        return self.momentum_source.encode(self.batch.films) if self.momentum_source else self.films

    @cached_property
    def visual(self) -> VisualTokens:
        return self.network.encode_images(self.films)

    @cached_property
    def image_memory(self) -> list[KeyValues]:
        """I_d's keys and values, for Cro_t and Dec_t."""
        return self.network.text.project_key_values(self.visual.tokens)

    @property
    def decoder_memory(self) -> list[KeyValues]:
        if not self.network.context:
            return self.image_memory
        return self.network.text.project_key_values(self.network.with_context(self.visual.tokens, self.batch.context))

    @cached_property
    def text_states(self) -> Tensor:
        """T of equation 2, packed."""
        return self.network.text(self.batch.texts)

    @cached_property
    def image_embeddings(self) -> Tensor:
        return self.network.embed_image(self.visual.tokens)

    @cached_property
    def text_embeddings(self) -> Tensor:
        return self.network.embed_text(self.text_states.index_select(0, self.batch.texts.layout.firsts))
