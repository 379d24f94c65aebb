"""The evaluated split's answers other than reports: progression, findings, retrieval and sentence similarity."""

import gc
from pathlib import Path

import pandas as pd

from mrid.bundle.bundle import Bundle
from mrid.bundle.schema import Decoding
from mrid.distributed import init_distributed
from mrid.files import write_parquet
from mrid.images.store import ImageStore
from mrid.inference.cohort import (
    PairRunner,
    RecentFilms,
    classify_labels,
    compare_sentences,
    detect_findings,
    retrieve_reports,
)
from mrid.inference.predictor import Predictor
from mrid.model.image_encoder import ImageEncoder
from mrid.model.inputs import Timeline
from mrid.params.schema import Params
from mrid.sources.stored import load_sentences
from mrid.training.samples import split_texts
from mrid.workspace import Workspace

# Every task and classifier asks about the same films.
ENCODED_BYTES_KEPT = 1 << 30


def main(params: Params, workspace: Workspace) -> None:
    distributed, split = init_distributed(params.runtime.device), params.evaluate.split
    how, store = Decoding(batch_size=params.generate.batch_size), ImageStore(workspace.images)
    recent = RecentFilms(ENCODED_BYTES_KEPT)

    def open_runner(folder: Path, encoder: ImageEncoder | None = None) -> PairRunner:
        predictor = Predictor(Bundle.load(folder), distributed.device, how, encoder)
        return PairRunner(predictor, store.read, distributed, recent)

    runner = open_runner(workspace.scored_model)
    config, encoder = runner.predictor.network.config, runner.predictor.encoder
    labels = pd.read_parquet(workspace.labels).loc[lambda rows: rows["split"] == split]
    (pairs, reports), timeline = workspace.read_studies(), Timeline.read(workspace, config)
    # A decoder that is given states only restates the directions that the heads were trained on.
    answers = [classify_labels(runner, "prompted" if config.state_findings else "zero_shot", labels, timeline)]
    retrieval = retrieve_reports(runner, split_texts(pairs, reports, split), timeline)
    findings = detect_findings(runner, pairs[pairs["split"] == split])
    # MS-CXR-T is a test set and nothing else.
    sentences = load_sentences(workspace.source).iloc[: None if split == "test" else 0]
    similarity = compare_sentences(runner.predictor, sentences)
    for folder in sorted(workspace.classifiers.glob("*/")):
        del runner  # A card may not hold two copies of a language model.
        gc.collect()
        runner = open_runner(folder, encoder)
        answers.append(classify_labels(runner, folder.name, labels, timeline, with_controls=False))
    if distributed.is_main_process:
        write_parquet(workspace.findings, findings)
        write_parquet(workspace.retrieval, retrieval)
        write_parquet(workspace.progression, pd.concat(answers).sort_values("setting", kind="stable"))
        write_parquet(workspace.similarity, similarity)
