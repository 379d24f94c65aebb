"""Write a report for every study of the evaluated split, with its prior and without, and for the controls."""

import pandas as pd

from mrid.bundle.bundle import Bundle
from mrid.bundle.schema import Decoding
from mrid.console import say
from mrid.distributed import init_distributed
from mrid.evaluation.published import COHORTS_FILE, IMAGES_FOLDER
from mrid.files import write_parquet
from mrid.findings.editor import Editor
from mrid.images.store import ImageStore, as_pairs
from mrid.inference.cohort import PairRunner, generate_reports
from mrid.inference.predictor import Predictor
from mrid.model.inputs import Study, Timeline
from mrid.params.schema import Params
from mrid.training.samples import split_texts
from mrid.workspace import Workspace


def main(params: Params, workspace: Workspace) -> None:
    distributed = init_distributed(params.runtime.device)
    bundle = Bundle.load(workspace.scored_model)
    # A rehearsal's untrained decoder misses every finding, and would write a whole report again for each.
    editor = Editor.of(bundle, redrafts=not workspace.limits)
    predictor = Predictor(bundle, distributed.device, Decoding(**params.generate.model_dump()), editor=editor)
    studies = split_texts(*workspace.read_studies(), params.evaluate.split)
    runner = PairRunner(predictor, ImageStore(workspace.images).read, distributed)
    predictions, controls = generate_reports(runner, studies, Timeline.read(workspace, bundle.network.config))

    published, written = pd.read_parquet(workspace.published / COHORTS_FILE), []
    if len(published):
        if predictor.network.config.reads_clinical_context and distributed.is_main_process:
            say("The published cohorts are defined by their films alone, so they get no history or context.")
        runner = PairRunner(predictor, ImageStore(workspace.published / IMAGES_FOLDER).read, distributed)
        shown = [Study(*pair) for pair in as_pairs(published["image_id"], published["prior_image_id"])]
        written = [report.text for report in runner.generate_reports(shown)]
    if distributed.is_main_process:
        write_parquet(workspace.predictions, predictions)
        write_parquet(workspace.controls, controls)
        write_parquet(
            workspace.published_predictions, published.assign(prediction=written).astype({"prediction": "str"})
        )
        say(f"Wrote {len(predictions) + len(written):,} reports, and {len(controls):,} for the controls.")
        if editor:
            edited = (predictions["prediction"] != predictions["draft"]).sum()
            plain = (predictions["plain_sentences"] > 0).sum()
            say(f"{edited:,} drafts were edited to keep the predicted states, {plain:,} of them with a plain sentence.")
