"""The one image reader, for packing and for prediction.

The grey scale depends on the depth of the pixels, never on the format. Eight-bit pixels are a finished picture, as
MIMIC's JPEGs are, and are kept. Deeper ones are raw, and are equalised as MIMIC's were.
"""

import os
import stat
import warnings
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps, JpegImagePlugin, PngImagePlugin

from mrid.errors import MridError
from mrid.images.pixels import PixelError, check_dimensions, equalize

PNG_BIT_DEPTH_OFFSET = 24
DICOM_PREAMBLE_BYTES = 128
# A DICOM file with no preamble starts with a tag of group 2 or 8.
DICOM_FIRST_GROUPS = (b"\x02\x00", b"\x08\x00", b"\x00\x08")
WIDEN_8_TO_16_BITS = 257


class UnreadableImageError(MridError):
    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(path, reason)
        self.path = path
        self.reason = reason

    def __str__(self) -> str:
        return f"Cannot read the image {self.path}: {self.reason}."


def read_image(path: Path, size: int) -> np.ndarray:
    """The whole of a JPEG, PNG or DICOM image as uint8 [size, size], upright, with bone bright."""
    try:
        check_file(path)
        with path.open("rb") as file:
            picture = _decode(file, size)
    except PixelError as error:
        raise UnreadableImageError(path, str(error)) from None
    except PermissionError:
        raise UnreadableImageError(path, "permission to read it is denied") from None
    except (UnreadableImageError, MemoryError):
        raise
    except Exception as error:  # Decoders meet damage with errors of every type.
        raise UnreadableImageError(path, "the file is damaged or cut short; copy or download it again") from error

    pixels = np.array(picture.resize((size, size), Image.Resampling.BICUBIC))
    if pixels.min() == pixels.max():
        raise UnreadableImageError(path, "it is blank, with the same grey in every pixel")
    return pixels


def check_file(path: Path) -> os.stat_result:
    """The checks that need not open the file."""
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        raise UnreadableImageError(path, "the file does not exist") from None
    except OSError as error:
        raise UnreadableImageError(path, f"the file cannot be reached ({error.strerror})") from None
    if not stat.S_ISREG(status.st_mode):
        raise UnreadableImageError(path, "it is not a file")
    if status.st_size == 0:
        raise UnreadableImageError(path, "the file is empty; copy or download it again")
    return status


def _decode(file: BinaryIO, size: int) -> Image.Image:
    """Go by the content: exports often have the wrong extension, or none."""
    head = file.read(DICOM_PREAMBLE_BYTES + 4)
    file.seek(0)
    if head[DICOM_PREAMBLE_BYTES:] == b"DICM" or head.startswith(DICOM_FIRST_GROUPS):
        from mrid.images.dicom import decode_dicom  # pydicom is slow to import, and most data sets never need it.

        return decode_dicom(file)
    if head.startswith(b"\xff\xd8\xff"):
        return _decode_jpeg(file, size)
    if head.startswith(b"\x89PNG"):
        return _decode_png(file, bit_depth=head[PNG_BIT_DEPTH_OFFSET])
    raise PixelError("it is not a JPEG, PNG or DICOM file")


def _decode_jpeg(file: BinaryIO, size: int) -> Image.Image:
    image = JpegImagePlugin.JpegImageFile(file)
    check_dimensions(*image.size)
    # Decoding in grey at down to an eighth of the size skips most of the work.
    image.draft("L", (size, size))
    return _upright(image).convert("L")


def _decode_png(file: BinaryIO, bit_depth: int) -> Image.Image:
    header = PngImagePlugin.PngImageFile(file)
    check_dimensions(*header.size)
    image = _upright(header)
    if image.mode in ("I", "I;16"):
        # Pillow's `convert` would clip these to white.
        values = np.asarray(image, dtype=np.uint16)
        narrow, remainder = np.divmod(values, WIDEN_8_TO_16_BITS)
        return Image.fromarray(equalize(values) if remainder.any() else narrow.astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    grey = image.convert("L")
    return Image.fromarray(equalize(np.asarray(grey))) if bit_depth > 8 else grey


def _upright(image: Image.Image) -> Image.Image:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Damaged EXIF says nothing about the pixels.
        ImageOps.exif_transpose(image, in_place=True)
    return image
