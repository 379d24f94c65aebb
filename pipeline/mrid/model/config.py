"""Everything needed to rebuild the trainable network. Bundles store it, so a change here needs a migration."""

from pydantic import BaseModel, ConfigDict

SHARED_STACK, LANGUAGE_MODEL = "shared_stack", "language_model"
Arguments = dict[str, bool | int | float | str | None]


class Config(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class AdapterConfig(Config):
    components: int
    regions: int  # along one side
    local: int
    shared: int


class NetworkConfig(Config):
    image_width: int
    image_grid: int  # patches along one side
    width: int
    heads: int
    feed_forward_width: int
    projection_width: int
    dual_encoder: str
    dual_layers: int
    dual_self_attention: bool
    text_layers: int
    text_pre_norm: bool
    cross_attention_pre_norm: bool = True  # false in a BERT that was trained before format 3
    vocabulary_size: int
    positions: int
    max_tokens: int
    norm_epsilon: float
    dropout: float

    # Beyond the paper. The defaults leave each out.
    adapter: AdapterConfig | None = None
    distance_bias: bool = False
    comparison_start: bool = False
    priors: int = 1
    intervals: bool = False
    prior_report: bool = False
    indication: bool = False
    context_tokens: int = 0
    state_findings: tuple[str, ...] = ()
    decoder: str = SHARED_STACK  # or LANGUAGE_MODEL, or a plugin's name
    lora_rank: int = 0
    plugin_arguments: dict[str, Arguments] = {}

    @property
    def reads_clinical_context(self) -> bool:
        return self.priors > 1 or self.intervals or self.prior_report or self.indication
