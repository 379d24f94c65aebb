"""The model to hand on: stage 4's weights, with this run's decoding settings and its results on the model card."""

from mrid.bundle.bundle import Bundle
from mrid.bundle.schema import Decoding
from mrid.console import say
from mrid.files import read_json
from mrid.params.schema import Params
from mrid.project import paths


def main(params: Params) -> None:
    bundle = Bundle.load(paths.TRAINED_MODEL)
    record = bundle.record.extended(params.model_dump(include={"generate"}), read_json(paths.METRICS))
    bundle.record = record.model_copy(update={"generate": Decoding(**params.generate.model_dump())})
    bundle.save(paths.FINAL_MODEL)
    say(f"The model is in {paths.FINAL_MODEL}. See `dvc metrics show {paths.METRICS}`, and {paths.PRIVATE_REPORT}.")
