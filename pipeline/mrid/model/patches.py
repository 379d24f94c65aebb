"""How many tokens an image encoder makes of a film, without PyTorch: a run may have no checkpoint to check."""

from mrid.errors import MridError

# Of `model.image_encoder: random`.
UNTRAINED_STRIDE, UNTRAINED_WIDTH = 16, 48


def count_tokens(crop: int, stride: int, pool: int) -> int:
    """The global token, and one for each square of `pool` x `pool` patches."""
    if crop % stride or crop < stride * pool:
        raise MridError(
            f"images.crop ({crop}) must be a multiple of the image encoder's patch size ({stride}), "
            f"and at least model.patch_pool ({pool}) times that."
        )
    return (crop // stride // pool) ** 2 + 1
