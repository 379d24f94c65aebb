"""Everything needed to rebuild the trainable network."""

from mrid.params.base import Block
from mrid.params.model import DualDesign


class NetworkConfig(Block):
    image_width: int
    image_grid: int  # patches along one side
    width: int
    heads: int
    feed_forward_width: int
    projection_width: int
    dual_encoder: DualDesign = "asymmetric"
    dual_layers: int
    dual_self_attention: bool
    text_layers: int
    text_pre_norm: bool
    vocabulary_size: int
    positions: int
    max_tokens: int
    # Of the feature basis. With neither, the joiner reads the features as they are.
    local_components: int = 0
    change_components: int = 0
    norm_epsilon: float
    dropout: float
    # Beyond the paper: see `history.py` and `context.py`.
    priors: int = 1
    intervals: bool = False
    prior_report: bool = False
    indication: bool = False
    context_tokens: int = 0

    @property
    def reads_history(self) -> bool:
        return self.priors > 1 or self.intervals

    @property
    def reads_context(self) -> bool:
        return self.prior_report or self.indication
