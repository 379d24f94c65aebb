"""The whole of `params.yaml`."""

from typing import Self

from pydantic import NonNegativeInt, model_validator

from mrid.params.base import Block
from mrid.params.data import DataParams, ImageParams, PhantomParams
from mrid.params.evaluation import EvaluateParams
from mrid.params.model import GenerateParams, ModelParams
from mrid.params.reversal import ReversalParams
from mrid.params.runtime import RuntimeParams
from mrid.params.training import (
    FeatureParams,
    FinetuneParams,
    ObjectiveParams,
    SingleImageParams,
    StageParams,
    TrainParams,
)


class Params(Block):
    seed: NonNegativeInt = 0
    data: DataParams = DataParams()
    phantom: PhantomParams = PhantomParams()
    images: ImageParams = ImageParams()
    reversal: ReversalParams = ReversalParams()
    model: ModelParams = ModelParams()
    features: FeatureParams = FeatureParams()
    train: TrainParams = TrainParams()
    objectives: ObjectiveParams = ObjectiveParams()
    stage0: SingleImageParams = SingleImageParams()
    stage1: StageParams = StageParams(epochs=15, mrm=1, midm=1, irc=1, reversed=True)
    stage2: StageParams = StageParams(epochs=15, mrm=1, midm=0.5, irc=1, irm=1, rg=0.5, reversed=True)
    stage3: StageParams = StageParams(epochs=10, mrm=0.5, midm=0.5, irc=0.5, irm=0.5, rg=1)
    stage4: StageParams = StageParams(epochs=10, rg=1, shuffle_sentences=False, keep_best=True)
    finetune: FinetuneParams = FinetuneParams()
    generate: GenerateParams = GenerateParams()
    evaluate: EvaluateParams = EvaluateParams()
    runtime: RuntimeParams = RuntimeParams()

    @model_validator(mode="after")
    def _blocks_agree(self) -> Self:
        if self.features.cache and self.objectives.mask_images == "before_encoder":
            raise ValueError(
                "cached features cannot be masked before the encoder; "
                "set objectives.mask_images to after_encoder, or features.cache to false"
            )
        if self.model.difference_start and self.objectives.mask_images == "before_encoder":
            raise ValueError(
                "model.difference_start is fitted on whole films, so they cannot be masked before the encoder; "
                "set objectives.mask_images to after_encoder, or model.difference_start to false"
            )
        if self.model.difference_start and self.features.cache and self.features.views < 2:
            raise ValueError("model.difference_start learns pose from two views; set features.views to 2 or more")
        shares = self.train.accumulation * self.runtime.processes * self.runtime.machines
        if self.train.batch_size % shares:
            raise ValueError(
                f"train.batch_size ({self.train.batch_size}) must be a multiple of "
                f"train.accumulation x runtime.processes x runtime.machines ({shares})"
            )
        return self
