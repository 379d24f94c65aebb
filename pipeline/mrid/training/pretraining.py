"""Stage 0: the image and text encoders learn from single films, as section 2.1 says that KIA's did. It is not KIA."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

import torch
from torch import nn

from mrid.bundle.bundle import Bundle
from mrid.distributed import DistributedContext
from mrid.params.model import ModelParams
from mrid.params.training import ObjectiveParams, StageParams, TrainParams
from mrid.text.masking import WordMasker
from mrid.training.batches import Batch
from mrid.training.curriculum import CurriculumStage
from mrid.training.features import OnlineFeatures
from mrid.training.forward import ForwardPass
from mrid.training.samples import Sample

# What `dvc.yaml` makes the stage depend on. The rest describes Enc_d, so Table 4's rows can share one stage 0.
SINGLE_IMAGE_KEYS = {
    *("image_encoder", "image_layers", "patch_pool", "text_encoder", "width", "heads", "text_layers"),
    *("vocabulary_size", "projection_width", "max_tokens", "dropout"),
}


class SingleImageStage(CurriculumStage):
    """A stage whose image encoder is not frozen, and so has a momentum copy of its own."""

    def __init__(
        self,
        bundle: Bundle,
        films: OnlineFeatures,
        masker: WordMasker,
        training: Sequence[Sample],
        validation: Sequence[Sample],
        stage: StageParams,
        train: TrainParams,
        objectives: ObjectiveParams,
        distributed: DistributedContext,
    ) -> None:
        training, validation = ([Sample(one.image_id, None, one.text) for one in s] for s in (training, validation))
        super().__init__(bundle, films, masker, training, validation, stage, train, objectives, distributed)
        self.slow_encoder = deepcopy(films.encoder)
        self.image_encoder = films.encoder.requires_grad_(True)
        self._slow_films = replace(films, encoder=self.slow_encoder)

    @property
    def trained(self) -> nn.Module:
        return nn.ModuleDict({"network": self.network, "image_encoder": self.image_encoder})

    def begin(self, batch: Batch) -> ForwardPass:
        return replace(super().begin(batch), momentum_source=self._slow_films)

    @torch.no_grad()
    def after_step(self) -> None:
        super().after_step()
        slow, live = list(self.slow_encoder.parameters()), list(self.image_encoder.parameters())
        torch._foreach_lerp_(slow, live, 1 - self.maker.objectives.momentum)  # type: ignore[arg-type]


def single_image_params(model: ModelParams) -> ModelParams:
    """With no feature basis, which would go stale as the encoder learns, and the least of an Enc_d that is not used."""
    plain = {"dual_encoder": "asymmetric", "dual_layers": 1, "dual_self_attention": True, "difference_start": False}
    off = {"priors": 1, "intervals": False, "prior_report": False, "indication": False, "context_tokens": 32}
    return model.model_copy(update=plain | off | {"change_components": 32})
