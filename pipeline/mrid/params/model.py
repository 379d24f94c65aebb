"""The network's starting weights and sizes, and how it writes reports."""

from typing import Literal, Self

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from mrid.params.base import Block, Share

RANDOM = "random"
DualDesign = Literal["asymmetric", "bidirectional", "symmetric"]


class Additions(Block):
    """What a model reads beyond the paper's two films."""

    priors: PositiveInt = 1
    intervals: bool = False
    prior_report: bool = False
    indication: bool = False

    @property
    def reads_history(self) -> bool:
        return self.priors > 1 or self.intervals

    @property
    def reads_context(self) -> bool:
        return self.prior_report or self.indication

    @property
    def reads_clinical_context(self) -> bool:
        return self.reads_history or self.reads_context


class ModelParams(Additions):
    image_encoder: str = "facebook/dinov2-small"
    image_layers: PositiveInt | None = None
    patch_pool: PositiveInt = 1
    text_encoder: str = RANDOM
    width: PositiveInt = 128
    heads: PositiveInt = 4
    text_layers: PositiveInt = 2
    vocabulary_size: PositiveInt = 4096
    dual_encoder: DualDesign = "asymmetric"
    dual_layers: PositiveInt = 3
    dual_self_attention: bool = True
    difference_start: bool = False
    change_components: NonNegativeInt = 32
    context_tokens: PositiveInt = 32
    projection_width: PositiveInt = 256
    max_tokens: PositiveInt = 192
    dropout: Share = 0.1

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads or self.width % 4:
            raise ValueError(f"width ({self.width}) must be a multiple of 4 and of heads ({self.heads})")
        return self


class GenerateParams(Block):
    beams: PositiveInt = 3
    length_penalty: NonNegativeFloat = 1.0
    batch_size: PositiveInt = 32
    precision: Literal["fp32", "bf16"] = "fp32"
