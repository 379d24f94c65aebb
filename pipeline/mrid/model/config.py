"""Everything needed to rebuild the trainable network."""

from mrid.params.model import Additions, DualDesign


class NetworkConfig(Additions):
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
    # Of the feature basis. With neither, the visual_projection reads the features as they are.
    local_components: int = 0
    change_components: int = 0
    norm_epsilon: float
    dropout: float
    context_tokens: int = 0
