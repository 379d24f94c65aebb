"""What every image format shares: the limits, the way to refuse a file, and the grey scale."""

import numpy as np
from PIL import Image

MAX_PIXELS = 50_000_000
DAMAGED = "the file is damaged or cut short; copy or download it again"


class PixelError(Exception):
    """Why a file gives no picture. The message is a fixed phrase, which never quotes the file's content."""


def check_dimensions(width: int, height: int) -> None:
    """Refuse by the header, before anything is decoded."""
    if width * height > MAX_PIXELS:
        raise PixelError(f"it has {width} x {height} pixels, over the limit of {MAX_PIXELS:,}; save a smaller copy")


def equalize(values: np.ndarray) -> np.ndarray:
    """Raw detector values as uint8 with a flat histogram, which is how MIMIC-CXR-JPG was made from its DICOMs.

    Only the order of the values matters, so bit depth, rescale tags and stray bright pixels change nothing.
    """
    if values.dtype.kind == "f" or values.dtype.itemsize > 2:
        if not np.isfinite(values).all():
            raise PixelError("some of its pixels are not numbers")
        levels = np.unique(values, return_inverse=True)[1].reshape(values.shape)
    else:
        levels = values.astype(np.intp) - int(values.min())
    return _flattening_table(np.bincount(levels.ravel()))[levels]


def equalize_picture(picture: Image.Image) -> Image.Image:
    """The same for an 8-bit grey picture, several times faster."""
    return picture.point(_flattening_table(np.array(picture.histogram())).tolist())


def _flattening_table(counts: np.ndarray) -> np.ndarray:
    counts[counts.nonzero()[0][0]] = 0  # The darkest level stays black however much of the border it fills.
    ranks = counts.cumsum()
    return np.rint(ranks * (255 / max(ranks[-1], 1))).astype(np.uint8)
