"""Build the tokenizer and the network that stage 1 starts from."""

from mrid.console import say
from mrid.params.schema import Params
from mrid.training.starting_model import starting_model
from mrid.workspace import Workspace


def main(params: Params, workspace: Workspace) -> None:
    bundle = starting_model(params, workspace)
    bundle.save(workspace.initial_model)
    weights = [*bundle.network.parameters(), *(bundle.decoder_weights or {}).values()]
    say(f"{sum(weight.numel() for weight in weights):,} trainable weights.")
