"""Fine-tune progression classifiers on a tenth of the training patients' labels, and on all."""

import pandas as pd

from mrid.console import say
from mrid.distributed import init_distributed
from mrid.params.schema import Params
from mrid.project import paths
from mrid.project.resume import resume_folder
from mrid.training.checkpoint import Checkpoint
from mrid.training.finetuning import ProgressionTask, share_of_patients
from mrid.training.loop import Trainer
from mrid.training.optimizer import count_steps
from stages._timeline import open_timeline
from stages._training import open_model


def main(params: Params) -> None:
    distributed, finetune = init_distributed(params.runtime.device), params.finetune
    labels = pd.read_parquet(paths.LABELS).query("split == 'train'")
    if labels.empty or finetune.is_skipped:
        reason = "the training split has no progression labels" if labels.empty else "finetune is set to no steps"
        paths.CLASSIFIERS.mkdir(parents=True, exist_ok=True)
        (paths.CLASSIFIERS / "NOT_TRAINED.txt").write_text(f"{reason}\n")
        say(f"No classifier is fine-tuned: {reason}.")
        return

    train = params.train.model_copy(update={"learning_rate": finetune.learning_rate})
    settings = {"few_shot": share_of_patients(labels, finetune.few_shot_share, params.seed), "supervised": labels}
    with resume_folder("finetune", params, distributed) as folder:
        for setting, chosen in settings.items():
            bundle, films = open_model(paths.TRAINED_MODEL, params, distributed)
            timeline, dropout = open_timeline(bundle), params.objectives.background_dropout
            task = ProgressionTask(bundle, films, chosen, train.accumulation, distributed, timeline, dropout)
            steps = count_steps(finetune, task.samples, train.batch_size)
            checkpoint = Checkpoint(folder / f"{setting}.pt", params.runtime.checkpoint_seconds)
            Trainer(setting, task, train, distributed, params.seed).fit(steps, checkpoint)
            if distributed.is_main_process:
                summary = {"steps": steps, "labels": len(chosen), "origin": chosen["origin"].iloc[0]}
                bundle.record = bundle.record.extended(params.model_dump(include={"finetune"}), {setting: summary})
                bundle.save(paths.CLASSIFIERS / setting)
                say(f"{setting}: {steps:,} steps on {len(chosen):,} labels from {summary['origin']}.")
