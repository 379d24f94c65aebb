"""Write a report for every study of the evaluated split, with its prior and without, and for the controls."""

from pathlib import Path

import pandas as pd

from mrid.bundle.bundle import Bundle
from mrid.bundle.schema import Decoding
from mrid.console import say
from mrid.distributed import init_distributed
from mrid.evaluation.published import COHORTS_FILE, IMAGES_FOLDER
from mrid.files import write_parquet
from mrid.images.store import ImageStore, as_pairs
from mrid.inference.cohort import PairRunner, generate_reports
from mrid.inference.predictor import Predictor
from mrid.model.inputs import Study
from mrid.params.schema import Params
from mrid.project import paths
from mrid.training.samples import split_texts
from stages._studies import read_studies
from stages._timeline import open_timeline


def main(params: Params, model: Path = paths.TRAINED_MODEL) -> None:
    distributed = init_distributed(params.runtime.device)
    predictor = Predictor(Bundle.load(model), distributed.device, Decoding(**params.generate.model_dump()))
    studies = split_texts(*read_studies(), params.evaluate.split)
    runner, timeline = (
        PairRunner(predictor, ImageStore(paths.IMAGES).read, distributed),
        open_timeline(predictor.bundle),
    )
    predictions, controls = generate_reports(runner, studies, timeline)

    published, written = pd.read_parquet(paths.PUBLISHED / COHORTS_FILE), []
    if len(published):
        if predictor.network.config.reads_clinical_context and distributed.is_main_process:
            say("The published cohorts are defined by their films alone, so they get no history or context.")
        runner = PairRunner(predictor, ImageStore(paths.PUBLISHED / IMAGES_FOLDER).read, distributed)
        shown = [Study(*pair) for pair in as_pairs(published["image_id"], published["prior_image_id"])]
        written = [report.text for report in runner.generate_reports(shown)]
    if distributed.is_main_process:
        write_parquet(paths.PREDICTIONS, predictions)
        write_parquet(paths.CONTROLS, controls)
        write_parquet(paths.PUBLISHED_PREDICTIONS, published.assign(prediction=written).astype({"prediction": "str"}))
        say(f"Wrote {len(predictions) + len(written):,} reports, and {len(controls):,} for the controls.")
        if predictor.network.config.state_findings:
            edited, plain = (
                (predictions["prediction"] != predictions["draft"]).sum(),
                (predictions["plain_sentences"] > 0).sum(),
            )
            say(f"{edited:,} drafts were edited to keep the predicted states, {plain:,} of them with a plain sentence.")
