"""One stack that plays Enc_t, Cro_t and Dec_t, which is how they share weights (section 3.5).

Shapes: B texts, T packed tokens, N image tokens, D width, V vocabulary.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mrid.model.config import NetworkConfig
from mrid.model.layers import CrossAttention, Dropout, FeedForward, KeyValues, Linear, SelfAttention, linear, run_layer
from mrid.model.packing import Layout, Texts


class TextLayer(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.bidirectional = SelfAttention(config, config.text_pre_norm, config.distance_bias)  # Enc_t and Cro_t
        self.causal = SelfAttention(config, config.text_pre_norm)  # Dec_t
        # A norm after this new sublayer would rescale the stream that a BERT's own layers were trained on.
        self.cross_attention = CrossAttention(config, config.cross_attention_pre_norm)  # Cro_t and Dec_t
        self.feed_forward = FeedForward(config, config.text_pre_norm)

    def forward(
        self, states: Tensor, layout: Layout, image: KeyValues | None, causal: bool, first_only: bool
    ) -> Tensor:
        states = (self.causal if causal else self.bidirectional)(states, layout, causal)  # equation 7
        if first_only:
            states = states.index_select(0, layout.firsts)
        if image is not None:  # equation 8
            states = self.cross_attention(states, image, None if first_only else layout)
        return self.feed_forward(states)  # equation 9


class TextStack(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        width, epsilon = config.width, config.norm_epsilon
        self.words = nn.Embedding(config.vocabulary_size, width)
        self.positions = nn.Embedding(config.positions, width)
        self.embedding_norm = nn.LayerNorm(width, eps=epsilon)
        self.dropout = Dropout(config.dropout)
        self.layers = nn.ModuleList(TextLayer(config) for _ in range(config.text_layers))
        self.final_norm = nn.LayerNorm(width, eps=epsilon) if config.text_pre_norm else nn.Identity()
        self.word_head = nn.Sequential(Linear(width, width), nn.GELU(), nn.LayerNorm(width, eps=epsilon))
        self.word_bias = nn.Parameter(torch.zeros(config.vocabulary_size))
        self.recompute = False
        for embedding in (self.words, self.positions):
            nn.init.normal_(embedding.weight, std=(3 * width) ** -0.5)

    def each_layer(self) -> list[TextLayer]:
        return [layer for layer in self.layers if isinstance(layer, TextLayer)]

    def project_key_values(self, visual: Tensor) -> list[KeyValues]:
        """Each layer's keys and values for image tokens [B, N, D]."""
        return [layer.cross_attention.project_key_values(visual) for layer in self.each_layer()]

    def embed(self, ids: Tensor, positions: Tensor) -> Tensor:
        return self.dropout(self.embedding_norm(self.words(ids) + self.positions(positions)))

    def forward(
        self, texts: Texts, image: Sequence[KeyValues] | None = None, *, causal: bool = False, first_only: bool = False
    ) -> Tensor:
        """Enc_t; with `image`, Cro_t; with `causal` too, Dec_t. Gives [T, D], or [B, D] if `first_only`."""
        states = self.embed(texts.ids, texts.layout.positions)
        for depth, layer in enumerate(self.layers):
            memory = image[depth] if image else None
            narrow = first_only and depth == len(self.layers) - 1
            states = run_layer(layer, self.recompute, states, texts.layout, memory, causal, narrow)
        return self.final_norm(states)

    def logits(self, states: Tensor) -> Tensor:
        """[..., D] to [..., V], through the word embeddings."""
        return linear(self.word_head(states), self.words.weight, self.word_bias)
