"""What the objectives of one batch have in common. Each part is computed once, and only if one asks for it."""

from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from mrid.model.layers import Memory
from mrid.model.network import Films, Network, Visual
from mrid.model.world import World
from mrid.params.training import ObjectiveParams
from mrid.text.tokenizer import ReportTokenizer
from mrid.training.batches import Batch
from mrid.training.films import FilmSource
from mrid.training.momentum import MomentumEncoders, Queue

# An objective's loss under its name, and any diagnostics. Summed over a step's batches, they give the step's values.
Values = dict[str, Tensor]


@dataclass
class Forward:
    batch: Batch
    network: Network
    film_source: FilmSource
    tokenizer: ReportTokenizer
    params: ObjectiveParams
    world: World
    momentum: MomentumEncoders | None = None
    queue: Queue | None = None
    momentum_source: FilmSource | None = None  # only if the image encoder is being trained

    @cached_property
    def films(self) -> Films:
        return self.film_source.encode(self.batch.films)

    @property
    def momentum_films(self) -> Films:
        return self.momentum_source.encode(self.batch.films) if self.momentum_source else self.films

    @cached_property
    def visual(self) -> Visual:
        return self.network.see(self.films)

    @cached_property
    def image_memory(self) -> list[Memory]:
        """I_d's keys and values, for Cro_t and Dec_t."""
        return self.network.text.remember(self.visual.tokens)

    @property
    def decoder_memory(self) -> list[Memory]:
        if not self.network.context:
            return self.image_memory
        return self.network.text.remember(self.network.with_context(self.visual.tokens, self.batch.context))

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
