"""Fine-tune progression classifiers on a tenth of the training patients' labels, and on all."""

from functools import partial

import pandas as pd
import torch

from mrid.bundle.bundle import Bundle
from mrid.console import say
from mrid.distributed import DistributedContext, init_distributed
from mrid.findings.decision import predict_findings
from mrid.images.store import ImageStore
from mrid.inference.cohort import PairRunner
from mrid.inference.predictor import Predictor
from mrid.model.image_encoder import Encoded
from mrid.model.inputs import Study
from mrid.params.schema import Params
from mrid.project import paths
from mrid.project.resume import resume_folder
from mrid.training.checkpoint import Checkpoint
from mrid.training.features import FeatureCache
from mrid.training.finetuning import ProgressionTask, share_of_patients
from mrid.training.loop import Trainer, count_steps
from stages._timeline import open_timeline
from stages._training import open_model, prepare_snapshots


def main(params: Params) -> None:
    distributed, finetune = init_distributed(params.runtime.device, params.runtime.bf16_gradients), params.finetune
    labels = pd.read_parquet(paths.LABELS).query("split == 'train'")
    if labels.empty or finetune.is_skipped:
        reason = "the training split has no progression labels" if labels.empty else "finetune is set to no steps"
        paths.CLASSIFIERS.mkdir(parents=True, exist_ok=True)
        (paths.CLASSIFIERS / "NOT_TRAINED.txt").write_text(f"{reason}\n")
        say(f"No classifier is fine-tuned: {reason}.")
        return

    train = params.train.model_copy(update={"learning_rate": finetune.learning_rate})
    settings = {"few_shot": share_of_patients(labels, finetune.few_shot_share, params.seed), "supervised": labels}
    studies: dict[tuple[str, str], Study] = {}
    with resume_folder("finetune", params, distributed) as folder:
        for setting, chosen in settings.items():
            bundle, features = open_model(paths.TRAINED_MODEL, params, distributed)
            if distributed.is_main_process:
                prepare_snapshots(bundle, params.model_dump(include={"finetune"}), params, folder)
            studies = studies or _labelled_studies(bundle, labels, params.features.cache, distributed)
            dropout = params.objectives.background_dropout
            task = ProgressionTask(bundle, features, chosen, studies, train.accumulation, dropout, distributed)
            steps = count_steps(finetune, task.samples, train.batch_size)
            checkpoint = Checkpoint(folder / f"{setting}.pt", params.runtime.checkpoint_seconds)
            Trainer(setting, task, train, distributed, params.seed).fit(steps, checkpoint)
            if distributed.is_main_process:
                summary = {"steps": steps, "labels": len(chosen), "origin": chosen["origin"].iloc[0]}
                bundle.record = bundle.record.extended(params.model_dump(include={"finetune"}), {setting: summary})
                bundle.save(paths.CLASSIFIERS / setting)
                say(f"{setting}: {steps:,} steps on {len(chosen):,} labels from {summary['origin']}.")


def _labelled_studies(
    bundle: Bundle, labels: pd.DataFrame, is_cached: bool, distributed: DistributedContext
) -> dict[tuple[str, str], Study]:
    """Any states are the heads' own, as they will be at prediction. The reference's would give the answer away."""
    timeline, ordered = open_timeline(bundle), labels.sort_values("patient_id", kind="stable")
    studies = {pair: timeline.study(*pair) for pair in zip(ordered["image_id"], ordered["prior_image_id"], strict=True)}
    if not bundle.network.config.state_findings:
        return studies
    if is_cached:
        scored = {film: Encoded(torch.empty(0), one) for film, one in FeatureCache(paths.FEATURES).scores().items()}
        answers = predict_findings(bundle.load_image_encoder().heads, list(studies.values()), scored)
    else:
        predictor = Predictor(bundle, distributed.device, bundle.record.generate)
        runner = PairRunner(predictor, ImageStore(paths.IMAGES).read, distributed)
        answers = runner.map(
            partial(predict_findings, predictor.encoder.heads), list(studies.values()), "Detecting findings"
        )
    return {pair: studies[pair].with_states(one.supposing_change()) for pair, one in zip(studies, answers, strict=True)}
