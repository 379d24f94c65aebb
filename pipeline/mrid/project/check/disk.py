"""An estimate of the disk that a whole run takes."""

from contextlib import suppress
from pathlib import Path

from mrid.errors import MridError
from mrid.locations import locate_weights
from mrid.model.image_encoder import check_image_encoder
from mrid.params.schema import RANDOM, Params
from mrid.training.features import cache_bytes

BERT_BASE = {"width": 768, "layers": 12, "words": 30_522}
BUNDLES = 9  # initial, four stages, two classifiers, final, and the starting weights beside two stages' checkpoints
CHECKPOINT_COPIES = 12  # weights, two moments and the best or momentum weights, in up to three checkpoints
TABLE_BYTES_PER_IMAGE = 2_000


def bytes_needed(params: Params, images: int, root: Path, decoder: int = 0) -> int:
    """Outputs count twice, as DVC keeps a copy of each. A pretrained text encoder is taken to be BERT-base."""
    model = params.model
    tokens, image_width = 197, 768
    with suppress(MridError):  # the image encoder's own check reports this
        name = locate_weights(model.image_encoder, root)
        tokens, image_width = check_image_encoder(name, model.image_layers, params.images.crop, model.patch_pool)
    own_sizes = (model.width, model.text_layers, model.vocabulary_size)
    width, layers, words = own_sizes if model.text_encoder == RANDOM else BERT_BASE.values()
    network = 4 * (20 * width**2 * (layers + model.dual_layers) + words * width)
    encoder = 4 * 12 * image_width**2 * (model.image_layers or 12)  # a ViT's, which is near enough for a ResNet

    outputs = images * (params.images.size**2 + TABLE_BYTES_PER_IMAGE) + BUNDLES * (network + encoder)
    if params.features.cache:
        outputs += cache_bytes(images * params.features.views, (tokens, image_width))
    # DVC keeps one copy of a frozen `decoder`'s bytes, however many bundles hold them.
    return (
        (BUNDLES + 1) * decoder
        + 2 * outputs
        + CHECKPOINT_COPIES * max(network, encoder if params.findings.enabled else 0)
    )
