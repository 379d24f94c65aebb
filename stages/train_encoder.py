"""Train the image encoder and its finding heads on the cohort or, with `findings.enabled` false, take it as it is."""

from mrid.findings.encoder import starting_encoder, train_encoder
from mrid.params.schema import Params
from mrid.training.curve import write_curve
from mrid.training.loop import Pace
from mrid.workspace import Workspace


def main(params: Params, workspace: Workspace) -> list[Pace]:
    encoder = starting_encoder(params, workspace)
    curve, paces = train_encoder(encoder, params, workspace) if params.findings.enabled else ([], [])
    write_curve(curve, workspace.curve("train_encoder"))
    encoder.save(workspace.image_encoder)
    return paces
