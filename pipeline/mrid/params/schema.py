"""The whole of `params.yaml`."""

from typing import Any, Self

from pydantic import NonNegativeInt, model_validator

from mrid.params.base import Block
from mrid.params.data import DataParams, ImageParams, PhantomParams
from mrid.params.evaluation import EvaluateParams
from mrid.params.model import GenerateParams, ModelParams
from mrid.params.reversal import ReversalParams
from mrid.params.runtime import RuntimeParams
from mrid.params.training import (
    FeatureParams,
    FindingParams,
    FinetuneParams,
    ObjectiveParams,
    SingleImageParams,
    StageParams,
    TrainParams,
)

STAGES = ("stage0", "stage1", "stage2", "stage3", "stage4")


class Params(Block):
    seed: NonNegativeInt
    data: DataParams
    phantom: PhantomParams
    images: ImageParams
    reversal: ReversalParams
    model: ModelParams
    findings: FindingParams
    features: FeatureParams
    train: TrainParams
    objectives: ObjectiveParams
    stage0: SingleImageParams
    stage1: StageParams
    stage2: StageParams
    stage3: StageParams
    stage4: StageParams
    finetune: FinetuneParams
    generate: GenerateParams
    evaluate: EvaluateParams
    plugins: dict[str, dict[str, Any] | None]
    runtime: RuntimeParams

    @model_validator(mode="after")
    def _blocks_agree(self) -> Self:
        if self.features.cache and self.objectives.mask_images == "before_encoder":
            raise ValueError(
                "cached features cannot be masked before the encoder; "
                "set objectives.mask_images to after_encoder, or features.cache to false"
            )
        shares = self.train.accumulation * self.runtime.processes * self.runtime.machines
        if self.train.batch_size % shares:
            raise ValueError(
                f"train.batch_size ({self.train.batch_size}) must be a multiple of "
                f"train.accumulation x runtime.processes x runtime.machines ({shares})"
            )
        return self
