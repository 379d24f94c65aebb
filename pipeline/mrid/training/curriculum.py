"""One stage of the curriculum: a weighted sum of objectives (equation 18)."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from mrid.bundle.bundle import Bundle
from mrid.distributed import DistributedContext
from mrid.errors import MridError
from mrid.model.comparison import comparison_weights
from mrid.model.config import LANGUAGE_MODEL, NetworkConfig
from mrid.model.image_encoder import ImageEncoder
from mrid.model.layers import WIDE
from mrid.params.schema import ModelParams, ObjectiveParams, StageParams, TrainParams
from mrid.seeds import stable_hash
from mrid.text.masking import WordMasker
from mrid.training.batches import Batch, BatchMaker
from mrid.training.features import FeatureSource
from mrid.training.forward import ForwardPass
from mrid.training.objectives import OBJECTIVES
from mrid.training.objectives.base import Objective, Setup
from mrid.training.samples import Sample
from mrid.training.task import Task, Values
from mrid.training.validation import Validation

# Stage 0 uses no Enc_d, no extension and no decoder but the shared stack.
# It takes the least of each, so that Table 4's rows can share it.
SINGLE_IMAGE = {
    "dual_encoder": "asymmetric",
    "decoder": None,
    "lora_rank": 1,
    "dual_layers": 1,
    "dual_self_attention": True,
    "comparison_start": False,
    "priors": 1,
    "intervals": False,
    "prior_report": False,
    "indication": False,
    "context_tokens": 1,
}


class StageData(NamedTuple):
    features: FeatureSource
    masker: WordMasker
    training: Sequence[Sample]
    validation: Sequence[Sample]
    columns: Mapping[str, Mapping[str, float]] = {}  # the manifest's own, by film


class CurriculumStage(Task):
    def __init__(
        self,
        bundle: Bundle,
        data: StageData,
        stage: StageParams,
        train: TrainParams,
        objectives: ObjectiveParams,
        distributed: DistributedContext,
        seed: int,
    ) -> None:
        super().__init__()
        self.network, self.samples = bundle.network, len(data.training)
        self.is_narrow = is_narrow(self.network.config, decodes=bool(stage.rg))
        self.decoder = bundle.load_decoder(self.precision(train.precision, distributed.device))
        self._training, self._train, self._distributed = data.training, train, distributed
        self._validation, self._validates_rg = data.validation, bool(stage.rg or stage.keep_best)
        masker = data.masker if stage.mrm else None
        self.maker = BatchMaker(
            self.network,
            data.features,
            bundle.tokenizer,
            self.decoder,
            masker,
            objectives,
            stage.shuffle_sentences,
            data.columns,
        )

        has_priors = any(sample.study.prior_image_id is not None for sample in data.training)
        setup = Setup(self.network, data.features, objectives, self.samples)
        opened = {name: _open_objective(name, setup, bundle, seed) for name in stage.weights}
        self.weights = {name: w for name, w in stage.weights.items() if has_priors or not opened[name].needs_priors}
        self.objectives = nn.ModuleDict({name: opened[name] for name in self.weights})
        if self.network.config.comparison_start:
            # The objectives that align films and reports would erase the comparison before the decoder has used it.
            for weight in comparison_weights(self.network):
                weight.requires_grad_(self.weights.keys() <= {"rg"})

    def objective_weights(self) -> dict[str, Tensor]:
        """For the bundle, from which the next stage takes them up."""
        return {name: weight.detach() for name, weight in self.objectives.named_parameters() if weight.requires_grad}

    def batches(self, rows: list[int], seed: int) -> list[Batch]:
        samples = [self._training[row] for row in rows]
        return self.maker.for_step(samples, self._train.accumulation, self._distributed, seed)

    def begin(self, batch: Batch) -> ForwardPass:
        return ForwardPass(
            batch, self.network, self.maker.features, self.maker.tokenizer, self.decoder, self._distributed
        )

    def forward(self, batch: Batch) -> Values:
        shared = self.begin(batch)
        # Starting from a weight keeps a backward pass possible when MIDM alone is on and the batch has no prior.
        values = {"loss": self.network.log_temperature * 0}
        for name, weight in self.weights.items():
            computed = self.objectives[name](shared)
            values["loss"] = values["loss"] + weight * computed["loss"]
            values |= {name if key == "loss" else f"{name}_{key}": value.detach() for key, value in computed.items()}
        return values

    def after_step(self) -> None:
        self.network.bound_temperature()
        for objective in self.objectives.values():
            if isinstance(objective, Objective):
                objective.after_step(self.network)

    def validate(self) -> dict[str, float]:
        size = self._train.batch_size // self._train.accumulation
        validation = Validation(self._validation, self.maker, self._distributed, size)
        return validation.score(dict(self.objectives.items()), with_rg=self._validates_rg)


def is_narrow(config: NetworkConfig, decodes: bool = True) -> bool:
    return config.width < WIDE and not (decodes and config.decoder == LANGUAGE_MODEL)


def _open_objective(name: str, setup: Setup, bundle: Bundle, seed: int) -> Objective:
    """With the weights that an earlier stage left it, if one did."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(stable_hash(seed, "objective", name))
        objective = OBJECTIVES[name](setup)
    prefix = f"{name}."
    saved = {key.removeprefix(prefix): one for key, one in bundle.objective_weights.items() if key.startswith(prefix)}
    own = {key: weight.shape for key, weight in objective.named_parameters() if weight.requires_grad}
    if saved and {key: weight.shape for key, weight in saved.items()} != own:
        raise MridError(f"The model has weights for another version of the objective {name}. Give this one a new name.")
    objective.load_state_dict(saved, strict=False)
    return objective


class SingleImageStage(CurriculumStage):
    """Stage 0: the image and text encoders learn from single films, as section 2.1 says that KIA's did. It is not KIA.

    `encoder` must be the one behind `data.features`.
    """

    def __init__(self, encoder: ImageEncoder, bundle: Bundle, data: StageData, *settings: Any) -> None:
        encoder.requires_grad_(True)
        super().__init__(bundle, data, *settings)
        self.image_encoder, self.is_narrow = encoder, False

    def train(self, mode: bool = True) -> Self:
        """Batch statistics would differ between the processes, so a pretrained network keeps its own."""
        super().train(mode).image_encoder.eval()
        return self


def single_image_params(model: ModelParams) -> ModelParams:
    return model.model_copy(update=SINGLE_IMAGE)
