"""Report generation (equation 17)."""

from mrid.training.forward import ForwardPass
from mrid.training.objectives.base import Objective
from mrid.training.task import Values


class ReportGeneration(Objective):
    def forward(self, shared: ForwardPass) -> Values:
        totals = shared.batch.totals
        summed = shared.decoder.token_losses(shared.decoder_inputs, shared.batch.targets).sum()
        return {"loss": summed / (totals.targets if self.params.rg_over_tokens == "mean" else totals.samples)}
