"""One stage of the curriculum: a weighted sum of objectives (equation 18)."""

from collections.abc import Sequence

import torch
from torch.nn.functional import cross_entropy

from mrid.bundle.bundle import Bundle
from mrid.devices import to_device
from mrid.distributed import DistributedContext
from mrid.params.training import ObjectiveParams, StageParams, TrainParams
from mrid.text.masking import WordMasker
from mrid.training.batches import Batch, BatchMaker
from mrid.training.features import FeatureSource
from mrid.training.forward import ForwardPass, Values
from mrid.training.momentum import MomentumEncoders, Queue
from mrid.training.objectives.irc import irc
from mrid.training.objectives.irm import irm
from mrid.training.objectives.midm import midm
from mrid.training.objectives.mrm import mrm
from mrid.training.objectives.rg import next_token_logits, rg
from mrid.training.samples import Sample
from mrid.training.task import Task

OBJECTIVES = {"mrm": mrm, "midm": midm, "irc": irc, "irm": irm, "rg": rg}


class CurriculumStage(Task):
    def __init__(
        self,
        bundle: Bundle,
        films: FeatureSource,
        masker: WordMasker,
        training: Sequence[Sample],
        validation: Sequence[Sample],
        stage: StageParams,
        train: TrainParams,
        objectives: ObjectiveParams,
        distributed: DistributedContext,
    ) -> None:
        super().__init__()
        self.network, self.samples = bundle.network, len(training)
        self._training, self._train, self._distributed = training, train, distributed
        self._validation = validation if stage.rg or stage.keep_best else []
        self.weights = stage.weights
        if all(sample.prior_image_id is None for sample in training):
            self.weights.pop("midm", None)

        config = self.network.config
        self.maker = BatchMaker(
            films=films,
            tokenizer=bundle.tokenizer,
            masker=masker if stage.mrm else None,
            objectives=objectives,
            max_tokens=config.max_tokens,
            patches=config.image_grid**2,
            shuffle_sentences=stage.shuffle_sentences,
            swapped_negatives=objectives.swapped_negatives and bool(stage.irm),
            vocabulary=bundle.vocabulary,
        )
        self.momentum = MomentumEncoders(self.network, objectives.momentum) if stage.irc else None
        self.queue = Queue(min(objectives.queue_size, len(training)), config.projection_width) if stage.irc else None

    def batches(self, rows: list[int], seed: int) -> list[Batch]:
        return self.maker.for_step(
            [self._training[row] for row in rows], self._train.accumulation, self._distributed, seed
        )

    def begin(self, batch: Batch) -> ForwardPass:
        films, tokenizer, params = self.maker.films, self.maker.tokenizer, self.maker.objectives
        return ForwardPass(batch, self.network, films, tokenizer, params, self._distributed, self.momentum, self.queue)

    def forward(self, batch: Batch) -> Values:
        forward = self.begin(batch)
        # Starting from a weight keeps a backward pass possible when MIDM alone is on and the batch has no prior.
        values = {"loss": self.network.masked_patch.sum() * 0}
        for name, weight in self.weights.items():
            computed = OBJECTIVES[name](forward)
            values["loss"] = values["loss"] + weight * computed[name]
            values |= {key: value.detach() for key, value in computed.items()}
        return values

    def after_step(self) -> None:
        self.network.bound_temperature()
        if self.momentum is not None:
            self.momentum.follow(self.network)

    def validate(self) -> float | None:
        """Equation 17's mean over tokens, with no term for direction."""
        if not self._validation:
            return None
        distributed, size = self._distributed, self._train.batch_size // self._train.accumulation
        summed, tokens = torch.zeros(2, dtype=torch.float64, device=distributed.device)
        for start in range(distributed.rank * size, len(self._validation), distributed.size * size):
            loaded, targets, context = self.maker.for_validation(self._validation[start : start + size])
            network, targets, context = (
                self.network,
                to_device(targets, distributed.device),
                to_device(context, distributed.device),
            )
            visual = network.encode_images(self.maker.films.encode(to_device(loaded, distributed.device))).tokens
            logits = next_token_logits(
                network.text, targets, network.text.project_key_values(network.with_context(visual, context))
            )
            summed, tokens = summed + cross_entropy(logits, targets.ids, reduction="sum"), tokens + len(logits)
        return float(distributed.sum(summed) / distributed.sum(tokens))
