"""What a stage of the curriculum needs of an objective."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from torch import nn

from mrid.model.network import Network
from mrid.params.schema import ObjectiveParams
from mrid.training.features import FeatureSource
from mrid.training.forward import ForwardPass
from mrid.training.task import Values


class Setup(NamedTuple):
    network: Network
    features: FeatureSource
    params: ObjectiveParams
    samples: int


class Objective(nn.Module, ABC):
    """It owns any head that only it uses. Those weights are trained, saved in the bundle, and handed on."""

    needs_priors: ClassVar[bool] = False

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self.params = setup.params

    @abstractmethod
    def forward(self, shared: ForwardPass) -> Values:
        """This batch's part of the step's `loss`, and of any other value to log.

        A step's batches are summed, so divide by one of `shared.batch.totals`, not by this batch's size.
        """

    def after_step(self, network: Network) -> None:
        """Called once the weights have moved."""
