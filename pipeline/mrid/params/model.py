"""The network's starting weights and sizes, and how it writes reports."""

from typing import Literal, Self

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from mrid.params.base import Block, Share

RANDOM = "random"
DualDesign = Literal["asymmetric", "bidirectional", "symmetric"]


class Additions(Block):
    """What a model reads beyond the paper's two films."""

    priors: PositiveInt
    intervals: bool
    prior_report: bool
    indication: bool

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
    image_encoder: str
    image_layers: PositiveInt | None
    patch_pool: PositiveInt
    text_encoder: str
    width: PositiveInt
    heads: PositiveInt
    text_layers: PositiveInt
    vocabulary_size: PositiveInt
    dual_encoder: DualDesign
    dual_layers: PositiveInt
    dual_self_attention: bool
    difference_start: bool
    change_components: NonNegativeInt
    context_tokens: PositiveInt
    projection_width: PositiveInt
    max_tokens: PositiveInt
    dropout: Share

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
