"""The optimiser, the objectives, and the curriculum of Table 1."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from mrid.params.base import Block, Share

OBJECTIVES = ("mrm", "midm", "irc", "irm", "rg")
Precision = Literal["auto", "fp32", "bf16"]


class FeatureParams(Block):
    cache: bool = False
    views: PositiveInt = 4
    precision: Precision = "auto"


class TrainParams(Block):
    batch_size: PositiveInt = 32
    accumulation: PositiveInt = 1
    learning_rate: PositiveFloat = 1e-4
    image_rate_share: Share = 1.0
    beta2: Annotated[float, Field(ge=0, lt=1)] = 0.999
    weight_decay: NonNegativeFloat = 0.01
    warmup: Share = 0.05
    max_gradient_norm: PositiveFloat = 1.0
    precision: Precision = "auto"
    single_studies: bool = False
    finding_repeats: NonNegativeInt = 0


class ObjectiveParams(Block):
    image_mask_ratio: Annotated[float, Field(gt=0, le=1)] = 0.6
    mask_images: Literal["before_encoder", "after_encoder"] = "before_encoder"
    midm_over_width: Literal["mean", "sum"] = "mean"
    rg_over_tokens: Literal["mean", "sum"] = "mean"
    direction_weight: NonNegativeFloat = 0.0
    swapped_negatives: bool = False
    background_dropout: Share = 0.25
    queue_size: PositiveInt = 8192
    momentum: Share = 0.995


class Duration(Block):
    epochs: NonNegativeFloat = 1
    max_steps: NonNegativeInt | None = None

    @property
    def is_skipped(self) -> bool:
        return not self.epochs or self.max_steps == 0


class StageParams(Duration):
    mrm: NonNegativeFloat = 0
    midm: NonNegativeFloat = 0
    irc: NonNegativeFloat = 0
    irm: NonNegativeFloat = 0
    rg: NonNegativeFloat = 0
    reversed: bool = False
    shuffle_sentences: bool = True
    keep_best: bool = False

    @property
    def weights(self) -> dict[str, float]:
        """The objectives that this stage computes."""
        return {name: getattr(self, name) for name in OBJECTIVES if getattr(self, name)}

    @model_validator(mode="after")
    def _trains_something(self) -> Self:
        if not self.is_skipped and not self.weights:
            raise ValueError("every loss weight is 0; raise one, or set epochs to 0 to skip the stage")
        return self


class SingleImageParams(StageParams):
    epochs: NonNegativeFloat = 0
    mrm: NonNegativeFloat = 1
    irc: NonNegativeFloat = 1
    rg: NonNegativeFloat = 1

    @model_validator(mode="after")
    def _needs_no_prior(self) -> Self:
        if self.midm or self.reversed:
            raise ValueError("this stage sees single films, so midm must be 0 and reversed false")
        return self


class FinetuneParams(Duration):
    learning_rate: PositiveFloat = 2e-5
    few_shot_share: Annotated[float, Field(gt=0, le=1)] = 0.1
