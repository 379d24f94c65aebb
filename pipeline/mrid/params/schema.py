"""The typed contents of `params.yaml`, block by block. That file describes each value."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

Share = Annotated[float, Field(ge=0, le=1)]

PHANTOM = "phantom"
# These say where patient data lies.
DATA_KEYS = ("path", "reports", "ms_cxr_t", "chest_imagenome", "progression_labels")
# These may name a local file or folder, which is then read where it lies.
NAMED_FILES = (
    *("model.start_from", "model.image_encoder", "model.text_encoder", "model.decoder"),
    *("evaluate.chexbert", "evaluate.chexbert_base", "evaluate.annotation"),
)

DateOrder = Literal["day_first", "month_first"]

CONNECTION_KEYS = ("base_url", "allow_remote", "concurrency", "timeout_seconds", "retries")

RANDOM = "random"

OBJECTIVES = ("mrm", "midm", "irc", "irm", "rg")
Precision = Literal["auto", "fp32", "bf16"]

CHEXBERT_BASE = "google-bert/bert-base-uncased"

Device = Literal["auto", "cpu", "cuda"]

CURRICULUM = ("stage0", "stage1", "stage2", "stage3", "stage4")


class Block(BaseModel):
    """Unknown and ill-typed keys are errors, and the values come from a preset.

    Only blocks that are also used outside a project have defaults. `params.yaml` must list those keys too.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class DataParams(Block):
    path: str = PHANTOM
    reports: str | None = None
    ms_cxr_t: str | None = None
    chest_imagenome: str | None = None
    progression_labels: str | None = None
    lexicon: str | None = None
    partial: bool = False
    date_order: DateOrder | None = None
    val_share: Share = 0.1
    test_share: Share = 0.1
    split_seed: NonNegativeInt = 0
    max_unreadable: Share = 0.01

    @model_validator(mode="after")
    def _shares_leave_training_data(self) -> Self:
        if self.val_share + self.test_share >= 1:
            raise ValueError(f"val_share ({self.val_share}) and test_share ({self.test_share}) must sum to less than 1")
        return self


class PhantomParams(Block):
    patients: int = Field(ge=3, le=1_000_000)  # one for each split; eight-digit study ids
    seed: NonNegativeInt
    timed: bool


class ImageParams(Block):
    size: PositiveInt
    crop: PositiveInt
    rotation: NonNegativeFloat

    @model_validator(mode="after")
    def _crop_fits(self) -> Self:
        if self.crop > self.size:
            raise ValueError(f"crop ({self.crop}) must not exceed size ({self.size})")
        return self


class ReversalParams(Block):
    backend: Literal["rules", "llm"]
    model: str
    thinking: bool
    temperature: NonNegativeFloat
    max_tokens: PositiveInt

    # How the server is reached. Changing these reruns nothing.
    base_url: str
    allow_remote: bool
    concurrency: PositiveInt
    timeout_seconds: PositiveFloat
    retries: NonNegativeInt


class Additions(Block):
    """What a model reads beyond the paper's two films."""

    priors: PositiveInt
    intervals: bool
    prior_report: bool
    indication: bool

    @property
    def reads_clinical_context(self) -> bool:
        return self.priors > 1 or self.intervals or self.prior_report or self.indication


class ModelParams(Additions):
    start_from: str | None
    image_encoder: str
    image_layers: PositiveInt | None
    patch_pool: PositiveInt
    text_encoder: str
    width: PositiveInt
    heads: PositiveInt
    text_layers: PositiveInt
    vocabulary_size: PositiveInt
    decoder: str | None
    lora_rank: PositiveInt
    dual_encoder: str
    dual_layers: PositiveInt
    dual_self_attention: bool
    comparison_start: bool
    context_tokens: PositiveInt
    projection_width: PositiveInt
    max_tokens: PositiveInt
    dropout: Annotated[float, Field(ge=0, lt=1)]

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads or self.width % 4:
            raise ValueError(f"width ({self.width}) must be a multiple of 4 and of heads ({self.heads})")
        return self


class GenerateParams(Block):
    beams: PositiveInt
    length_penalty: Annotated[float, Field(ge=0, le=10)]
    batch_size: PositiveInt
    precision: Literal["fp32", "bf16"]
    unique_sentences: bool


class FeatureParams(Block):
    cache: bool
    views: PositiveInt
    precision: Precision


class TrainParams(Block):
    batch_size: PositiveInt
    accumulation: PositiveInt
    learning_rate: PositiveFloat
    beta2: Annotated[float, Field(ge=0, lt=1)]
    weight_decay: NonNegativeFloat
    warmup: Share
    max_gradient_norm: PositiveFloat
    precision: Precision
    single_studies: bool


class ObjectiveParams(Block):
    image_mask_ratio: Annotated[float, Field(gt=0, le=1)]
    mask_images: Literal["before_encoder", "after_encoder"]
    midm_over_width: Literal["mean", "sum"]
    rg_over_tokens: Literal["mean", "sum"]
    background_dropout: Share
    queue_size: NonNegativeInt
    momentum: Share


class Duration(Block):
    epochs: NonNegativeFloat
    max_steps: NonNegativeInt | None

    @property
    def is_skipped(self) -> bool:
        return not self.epochs or self.max_steps == 0


class FindingParams(Duration):
    enabled: bool
    state_tokens: bool
    batch_size: Annotated[int, Field(ge=2)]
    learning_rate: PositiveFloat
    zoom: Annotated[float, Field(ge=0, le=0.5)]
    mirror: bool
    flatten: bool
    smoothing: Annotated[float, Field(ge=0, lt=1)]

    @model_validator(mode="after")
    def _heads_are_trained(self) -> Self:
        if self.enabled and self.is_skipped:
            raise ValueError("untrained heads would guess; raise epochs and max_steps, or set enabled to false")
        return self


class StageParams(Duration):
    """Any further key is the weight of an objective beyond the paper's five. `use_project_plugins` checks its name."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, NonNegativeFloat]

    mrm: NonNegativeFloat
    midm: NonNegativeFloat
    irc: NonNegativeFloat
    irm: NonNegativeFloat
    rg: NonNegativeFloat
    reversed: bool
    shuffle_sentences: bool
    keep_best: bool

    @property
    def weights(self) -> dict[str, float]:
        """The objectives that this stage computes."""
        weights = {name: getattr(self, name) for name in OBJECTIVES} | self.__pydantic_extra__
        return {name: weight for name, weight in weights.items() if weight}

    @model_validator(mode="after")
    def _trains_something(self) -> Self:
        if not self.is_skipped and not self.weights:
            raise ValueError("every loss weight is 0; raise one, or set epochs to 0 to skip the stage")
        return self


class SingleImageParams(StageParams):
    @model_validator(mode="after")
    def _needs_no_prior(self) -> Self:
        if self.midm or self.reversed:
            raise ValueError("this stage sees single films, so midm must be 0 and reversed false")
        return self


class FinetuneParams(Duration):
    learning_rate: PositiveFloat
    few_shot_share: Annotated[float, Field(gt=0, le=1)]


class EvaluateParams(Block):
    split: Literal["val", "test"] = "val"
    chexbert: str | None = None
    chexbert_base: str = CHEXBERT_BASE
    meteor: bool = True
    annotation: str | None = None
    resamples: PositiveInt = 1000


class RuntimeParams(Block):
    device: Device
    processes: PositiveInt
    workers: PositiveInt | None
    machines: PositiveInt
    launcher: str | None
    rendezvous: str | None
    activation_checkpointing: bool
    bf16_gradients: bool
    checkpoint_seconds: NonNegativeInt
    trackers: list[Literal["tensorboard", "mlflow", "wandb", "dvclive"]]

    @model_validator(mode="after")
    def _machines_can_be_started(self) -> Self:
        if self.machines > 1 and not self.launcher:
            raise ValueError("several machines need a launcher, such as 'srun --ntasks-per-node=1'")
        return self


class Params(Block):
    seed: NonNegativeInt
    data: DataParams
    phantom: PhantomParams
    images: ImageParams
    reversal: ReversalParams
    model: ModelParams
    findings: FindingParams
    features: FeatureParams
    train: TrainParams
    objectives: ObjectiveParams
    stage0: SingleImageParams
    stage1: StageParams
    stage2: StageParams
    stage3: StageParams
    stage4: StageParams
    finetune: FinetuneParams
    generate: GenerateParams
    evaluate: EvaluateParams
    plugins: dict[str, dict[str, Any] | None]
    runtime: RuntimeParams

    @model_validator(mode="after")
    def _blocks_agree(self) -> Self:
        if self.features.cache and self.objectives.mask_images == "before_encoder":
            raise ValueError(
                "cached features cannot be masked before the encoder; "
                "set objectives.mask_images to after_encoder, or features.cache to false"
            )
        shares = self.train.accumulation * self.runtime.processes * self.runtime.machines
        if self.train.batch_size % shares:
            raise ValueError(
                f"train.batch_size ({self.train.batch_size}) must be a multiple of "
                f"train.accumulation x runtime.processes x runtime.machines ({shares})"
            )
        return self
