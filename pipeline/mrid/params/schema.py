"""The whole of `params.yaml`."""

from pydantic import NonNegativeInt

from mrid.params.base import Block
from mrid.params.data import DataParams, ImageParams, PhantomParams
from mrid.params.evaluation import EvaluateParams
from mrid.params.reversal import ReversalParams
from mrid.params.runtime import RuntimeParams


class Params(Block):
    seed: NonNegativeInt = 0
    data: DataParams = DataParams()
    phantom: PhantomParams = PhantomParams()
    images: ImageParams = ImageParams()
    reversal: ReversalParams = ReversalParams()
    evaluate: EvaluateParams = EvaluateParams()
    runtime: RuntimeParams = RuntimeParams()
