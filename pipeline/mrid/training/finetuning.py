"""Few-shot and supervised progression classification (section 6.4).

Shapes: B pairs, F findings, C directions.
"""

import gc
import math
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from mrid.bundle.bundle import Bundle
from mrid.console import say
from mrid.distributed import DistributedContext
from mrid.findings.decision import predict_findings
from mrid.images.store import ImageStore
from mrid.inference.cohort import PairRunner
from mrid.inference.predictor import Predictor
from mrid.model.decoders.prompts import ProgressionPrompts
from mrid.model.image_encoder import Encoded
from mrid.model.inputs import Study, Timeline
from mrid.model.network import Conditioning
from mrid.params.schema import Params, TrainParams
from mrid.seeds import random_for, stable_hash
from mrid.text.vocabulary import DIRECTIONS
from mrid.training.batches import drop_context
from mrid.training.curriculum import is_narrow
from mrid.training.features import FeatureCache, FeatureSource, ImageBatch
from mrid.training.loop import Pace, Trainer, count_steps
from mrid.training.resume import resume_folder
from mrid.training.run import fit, open_model, prepare_snapshots, training_process
from mrid.training.task import Task, Values
from mrid.workspace import Workspace


class LabelledBatch(NamedTuple):
    images: ImageBatch
    conditioning: Conditioning
    labels: Tensor  # [B, F, C] one-hot, and all zero for a finding with no label
    total_labels: int  # in the whole step


def share_of_patients(labels: pd.DataFrame, share: float, seed: int) -> pd.DataFrame:
    patients = sorted(set(labels["patient_id"]), key=lambda patient: stable_hash(seed, "few shot", patient))
    return labels[labels["patient_id"].isin(patients[: math.ceil(share * len(patients))])]


class ProgressionTask(Task):
    """Cross-entropy on the same three probabilities that zero-shot classification reads."""

    def __init__(
        self,
        bundle: Bundle,
        features: FeatureSource,
        labels: pd.DataFrame,
        studies: Mapping[tuple[str, str], Study],
        train: TrainParams,
        context_dropout: float,
        distributed: DistributedContext,
    ) -> None:
        """`studies` has each labelled pair, under the ids of its two films."""
        super().__init__()
        self.network, self.is_narrow = bundle.network, is_narrow(bundle.network.config)
        self.decoder = bundle.load_decoder(self.precision(train.precision, distributed.device))
        self.prompts = ProgressionPrompts(self.decoder, bundle.vocabulary)
        self._features, self._accumulation, self._distributed = features, train.accumulation, distributed
        rows, pairs = pd.MultiIndex.from_frame(labels[["image_id", "prior_image_id"]]).factorize()
        self._studies, self.samples = [studies[pair] for pair in pairs], len(pairs)
        self._tokenizer, self._dropout = bundle.tokenizer, context_dropout
        self._labels = np.zeros((len(pairs), len(self.prompts.findings), len(DIRECTIONS)), dtype=np.float32)
        findings, directions = labels["finding"].map(self.prompts.findings.index), labels["direction"]
        self._labels[rows, findings.to_numpy(int), directions.map(DIRECTIONS.index).to_numpy(int)] = 1

    def batches(self, rows: list[int], seed: int) -> list[LabelledBatch]:
        total = int(self._labels[rows].sum())
        shares = np.arange(len(rows)).reshape(self._accumulation, self._distributed.size, -1)[:, self._distributed.rank]
        studies, batches = drop_context([self._studies[row] for row in rows], self._dropout, seed), []
        for positions in shares.tolist():
            mine = [studies[position] for position in positions]
            images = self._features.load(mine, [random_for(seed, position) for position in positions])
            labels = torch.from_numpy(self._labels[rows][positions])
            batches.append(LabelledBatch(images, self.network.collate(mine, self._tokenizer), labels, total))
        return batches

    def forward(self, batch: LabelledBatch) -> Values:
        visual = self.network.encode_images(self._features.encode(batch.images), batch.conditioning)
        inputs = self.network.decoder_inputs(visual.tokens, batch.conditioning)
        return {"loss": -(self.prompts(self.decoder, inputs) * batch.labels).sum() / batch.total_labels}


def finetune_classifiers(labels: pd.DataFrame, params: Params, workspace: Workspace) -> list[Pace]:
    """One on a share of the training patients' labels, and one on all. Each starts from stage 4's model."""
    finetune, used = params.finetune, params.model_dump(include={"finetune"})
    train = params.train.model_copy(update={"learning_rate": finetune.learning_rate})
    settings = {"few_shot": share_of_patients(labels, finetune.few_shot_share, params.seed), "supervised": labels}
    studies, paces = dict[tuple[str, str], Study](), list[Pace]()
    with training_process(params) as distributed, resume_folder("finetune", params, workspace, distributed) as folder:
        for setting, chosen in settings.items():
            bundle, features = open_model(workspace.trained_model, params, workspace, distributed)
            if distributed.is_main_process:
                prepare_snapshots(bundle, used, params, folder)
            studies = studies or _labelled_studies(bundle, labels, params.features.cache, workspace, distributed)
            dropout = params.objectives.background_dropout
            task = ProgressionTask(bundle, features, chosen, studies, train, dropout, distributed)
            trainer = Trainer(setting, task, train, distributed, params.seed)
            paces += fit(trainer, finetune, folder / f"{setting}.pt", params, workspace, curve_file=None)[1]
            if distributed.is_main_process:
                steps, origin = count_steps(finetune, task.samples, train.batch_size), chosen["origin"].iloc[0]
                summary = {"steps": steps, "labels": len(chosen), "origin": origin}
                bundle.record = bundle.record.extended(used, {setting: summary})
                bundle.decoder_weights = task.decoder.state_dict()
                bundle.save(workspace.classifiers / setting)
                say(f"{setting}: {steps:,} steps on {len(chosen):,} labels from {origin}.")
            del task, trainer  # A card may hold only one copy of a language model.
            gc.collect()
    return paces


def _labelled_studies(
    bundle: Bundle, labels: pd.DataFrame, is_cached: bool, workspace: Workspace, distributed: DistributedContext
) -> dict[tuple[str, str], Study]:
    """Any states are the heads' own, as they will be at prediction. The reference's would give the answer away."""
    timeline, ordered = Timeline.read(workspace, bundle.network.config), labels.sort_values("patient_id", kind="stable")
    studies = {pair: timeline.study(*pair) for pair in zip(ordered["image_id"], ordered["prior_image_id"], strict=True)}
    if not bundle.network.config.state_findings:
        return studies
    if is_cached:
        scored = {film: Encoded(torch.empty(0), one) for film, one in FeatureCache(workspace.features).scores().items()}
        answers = predict_findings(bundle.load_image_encoder().heads, list(studies.values()), scored)
    else:
        predictor = Predictor(bundle, distributed.device, bundle.record.generate)
        runner = PairRunner(predictor, ImageStore(workspace.images).read, distributed)
        answers = runner.map(
            partial(predict_findings, predictor.encoder.heads), list(studies.values()), "Detecting findings"
        )
    return {pair: studies[pair].with_states(one.supposing_change()) for pair, one in zip(studies, answers, strict=True)}
