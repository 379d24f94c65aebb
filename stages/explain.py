"""Draw the heat maps of the run report's first few cases that have a prior."""

from mrid.bundle.bundle import Bundle
from mrid.bundle.schema import Decoding
from mrid.devices import choose_device
from mrid.evaluation.runs.cases import CASES_FILE
from mrid.files import read_json
from mrid.images.store import ImageStore
from mrid.inference.cautions import model_cautions
from mrid.inference.explanation import explain_pair
from mrid.inference.figure import save_figure
from mrid.inference.prediction import Examination
from mrid.inference.predictor import Predictor
from mrid.params.schema import Params
from mrid.workspace import Workspace

CASES_EXPLAINED = 3


def main(params: Params, workspace: Workspace) -> None:
    predictor = Predictor(
        Bundle.load(workspace.scored_model),
        choose_device(params.runtime.device),
        Decoding(**params.generate.model_dump()),
    )
    cautions, store = model_cautions(predictor.bundle.record), ImageStore(workspace.images)
    cases = enumerate(read_json(workspace.scores / CASES_FILE))
    workspace.explanations.mkdir(parents=True, exist_ok=True)
    for place, case in [(place, case) for place, case in cases if case["prior_image_id"]][:CASES_EXPLAINED]:
        examined = Examination(predictor, store.read([case["image_id"], case["prior_image_id"]]))
        save_figure(explain_pair(examined, cautions), workspace.explanations / f"{place}.jpg")
