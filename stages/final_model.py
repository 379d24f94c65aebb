"""The model to hand on: stage 4's weights, with this run's decoding settings and its results on the model card."""

from mrid.bundle.bundle import Bundle
from mrid.bundle.schema import Decoding
from mrid.console import say
from mrid.files import read_json
from mrid.params.schema import Params
from mrid.workspace import Workspace


def main(params: Params, workspace: Workspace) -> None:
    bundle = Bundle.load(workspace.trained_model)
    record = bundle.record.extended(params.model_dump(include={"generate"}), read_json(workspace.metrics))
    bundle.record = record.model_copy(update={"generate": Decoding(**params.generate.model_dump())})
    bundle.save(workspace.final_model)
    say(f"The model is in {workspace.final_model}.")
    say(f"See `dvc metrics show {workspace.metrics}`, and {Workspace.private_report}.")
