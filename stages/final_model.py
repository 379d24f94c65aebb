"""The model to hand on: stage 4's weights, with this run's decoding settings and its results on the model card."""

from mrid.bundle.records import copy_with_record, read_record
from mrid.bundle.schema import Decoding
from mrid.console import say
from mrid.files import read_json
from mrid.params.schema import Params
from mrid.workspace import Workspace


def main(params: Params, workspace: Workspace) -> None:
    record = read_record(workspace.trained_model)
    record = record.extended(params.model_dump(include={"generate"}), read_json(workspace.metrics))
    record = record.model_copy(update={"generate": Decoding(**params.generate.model_dump())})
    copy_with_record(workspace.trained_model, record, workspace.final_model)
    say(f"The model is in {workspace.final_model}.")
    say(f"See `dvc metrics show {workspace.metrics}`, and {Workspace.private_report}.")
