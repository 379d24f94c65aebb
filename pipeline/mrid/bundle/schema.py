"""A bundle's `config.json`. It shares no class with `params.yaml`, so a parameter can change without touching it."""

from typing import Any, Literal, Self

from mrid.model.config import Config, NetworkConfig
from mrid.text.vocabulary import Vocabulary

FORMAT_VERSION = 3
CONFIG, CARD = "config.json", "README.md"
PHANTOM_WARNING = "This model was trained on the phantom's drawn films. Its output says nothing about patients."
INHERITED_WARNING = (
    "This model started from one that was trained on the phantom's drawn films. "
    "Some or all of what it says of these findings was learned only there: {}."
)


class ImageConfig(Config):
    """How films were prepared for training, and so how they must be for prediction."""

    size: int
    crop: int
    rotation: float
    equalize_all: bool = True


class Decoding(Config):
    beams: int = 3
    length_penalty: float = 1.0
    batch_size: int = 32
    precision: Literal["fp32", "bf16"] = "fp32"
    unique_sentences: bool = False


class Ancestor(Config):
    """A model that training went on from."""

    source: str | None
    studies: int
    pairs: int
    weights: str  # the start of the SHA-256 of its model.safetensors


class Record(Config):
    """What a bundle knows about its own making. Aggregates only: it holds no id, path or report."""

    source: str | None = None
    from_labels: bool = False  # its training reports were written from labels
    studies: int = 0
    pairs: int = 0
    parameters: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies defaults)
    metrics: dict[str, Any] = {}  # noqa: RUF012
    generate: Decoding = Decoding()
    # The decoder of formats 1 and 2 gives `progression` even where the heads know a direction.
    heads_give_progression: bool = True
    # How patients were split where the data had no split, and a hash of the outcome.
    splitting: dict[str, int | float] = {}  # noqa: RUF012
    splits_digest: str | None = None
    lineage: tuple[Ancestor, ...] = ()  # the parent first
    # Their presence, side or direction was learned from the phantom, and from no cohort since.
    phantom_findings: tuple[str, ...] = ()

    def extended(self, parameters: dict[str, Any], metrics: dict[str, Any]) -> Self:
        return self.model_copy(update={"parameters": self.parameters | parameters, "metrics": self.metrics | metrics})


class BundleConfig(Config):
    format_version: int
    network: NetworkConfig
    images: ImageConfig
    record: Record
    vocabulary: Vocabulary
    checksums: dict[str, str]  # SHA-256 by path within the bundle; format 1 had none


def phantom_warnings(record: Record) -> list[str]:
    if record.source == "phantom":
        return [PHANTOM_WARNING]
    names = ", ".join(name.replace("_", " ") for name in record.phantom_findings)
    return [INHERITED_WARNING.format(names)] if names else []
