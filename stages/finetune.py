"""Fine-tune progression classifiers on a tenth of the training patients' labels, and on all."""

from typing import TYPE_CHECKING

import pandas as pd

from mrid.console import say
from mrid.files import write_text
from mrid.params.schema import Params
from mrid.workspace import Workspace

if TYPE_CHECKING:
    from mrid.training.loop import Pace


def main(params: Params, workspace: Workspace) -> "list[Pace]":
    labels = pd.read_parquet(workspace.labels).query("split == 'train'")
    if labels.empty or params.finetune.is_skipped:
        reason = "the training split has no progression labels" if labels.empty else "finetune is set to no steps"
        write_text(workspace.classifiers / "NOT_TRAINED.txt", f"{reason}\n")
        say(f"No classifier is fine-tuned: {reason}.")
        return []
    from mrid.training.finetuning import finetune_classifiers  # PyTorch takes seconds to import.

    return finetune_classifiers(labels, params, workspace)
