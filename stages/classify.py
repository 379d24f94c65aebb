"""The evaluated split's answers other than reports: progression, findings, retrieval and sentence similarity."""

from pathlib import Path

import pandas as pd

from mrid.bundle.bundle import Bundle
from mrid.bundle.schema import Decoding
from mrid.distributed import init_distributed
from mrid.files import write_parquet
from mrid.images.store import ImageStore
from mrid.inference.cohort import PairRunner, classify_labels, compare_sentences, detect_findings, retrieve_reports
from mrid.inference.predictor import Predictor
from mrid.model.inputs import Timeline
from mrid.params.schema import Params
from mrid.sources.stored import load_sentences
from mrid.training.samples import split_texts
from mrid.workspace import Workspace


def main(params: Params, workspace: Workspace) -> None:
    distributed, split = init_distributed(params.runtime.device), params.evaluate.split
    how = Decoding(batch_size=params.generate.batch_size)
    trained = Predictor(Bundle.load(workspace.scored_model), distributed.device, how)
    # A decoder that is given states only restates the directions that the heads were trained on.
    untuned = "prompted" if trained.network.config.state_findings else "zero_shot"
    runner = PairRunner(trained, read := ImageStore(workspace.images).read, distributed)
    labels = pd.read_parquet(workspace.labels).loc[lambda rows: rows["split"] == split]
    timeline = Timeline.read(workspace, trained.network.config)

    def classify_with(folder: Path) -> pd.DataFrame:
        """One at a time, since a card may not hold three copies of a language model."""
        tuned = Predictor(Bundle.load(folder), distributed.device, how, trained.encoder)
        return classify_labels(PairRunner(tuned, read, distributed), folder.name, labels, timeline, with_controls=False)

    answers = [classify_labels(runner, untuned, labels, timeline)]
    answers += map(classify_with, sorted(workspace.classifiers.glob("*/")))
    progression = pd.concat(answers).sort_values("setting", kind="stable")
    pairs, reports = workspace.read_studies()
    retrieval = retrieve_reports(runner, split_texts(pairs, reports, split), timeline)
    findings = detect_findings(runner, pairs[pairs["split"] == split])
    if distributed.is_main_process:
        write_parquet(workspace.findings, findings)
        write_parquet(workspace.retrieval, retrieval)
        write_parquet(workspace.progression, progression)
        # MS-CXR-T is a test set and nothing else.
        sentences = load_sentences(workspace.source).iloc[: None if split == "test" else 0]
        write_parquet(workspace.similarity, compare_sentences(trained, sentences))
