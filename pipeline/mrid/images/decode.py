"""The one image reader, for packing and for prediction.

Every film is histogram-equalised, as MIMIC's JPEGs were, so its format, depth and window hardly show in the result.
"""

import io
import os
import stat
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps, JpegImagePlugin, PngImagePlugin

from mrid.errors import MridError
from mrid.files import Readable
from mrid.images.pixels import DAMAGED, PixelError, check_dimensions, equalize, equalize_picture

DICOM_PREAMBLE_BYTES = 128
# A DICOM file with no preamble starts with a tag of group 2 or 8.
DICOM_FIRST_GROUPS = (b"\x02\x00", b"\x08\x00", b"\x00\x08")
WIDEN_8_TO_16_BITS = 257
# Pillow keeps only the high bytes of 16-bit colour or alpha. Decoded again in these modes, green holds the low bytes.
LOW_BYTE_MODES = {"RGB;16B": "RGB;16L", "RGBA;16B": "RGBA;16L", "LA;16B": "RGBA"}


class UnreadableImageError(MridError):
    def __init__(self, path: Readable, reason: str) -> None:
        super().__init__(path, reason)
        self.path = path
        self.reason = reason

    def __str__(self) -> str:
        return f"Cannot read the image {self.path}: {self.reason}."


def read_image(path: Readable, size: int, *, equalize_all: bool = True, chest_only: bool = True) -> np.ndarray:
    """The whole of a JPEG, PNG or DICOM image as uint8 [size, size], upright, with bone bright.

    Without `equalize_all`, 8-bit pixels are kept as they are, for a model that was trained on them so.
    `chest_only` refuses a DICOM file whose tags show anything but a frontal chest radiograph.
    """
    with open_image_file(path) as file:
        picture = _decode(file, size, chest_only)
    if equalize_all:
        picture = equalize_picture(picture)
    pixels = np.array(picture.resize((size, size), Image.Resampling.BICUBIC))
    if pixels.min() == pixels.max():
        raise UnreadableImageError(path, "it is blank, with the same grey in every pixel")
    return pixels


@contextmanager
def open_image_file(path: Readable) -> Iterator[BinaryIO]:
    """Whatever goes wrong in the block becomes an error that names the file and the cause."""
    if isinstance(path, Path):
        check_file(path)
    try:
        with path.open("rb") if isinstance(path, Path) else io.BytesIO(path.content) as file:
            yield file
    except PixelError as error:
        raise UnreadableImageError(path, str(error)) from None
    except PermissionError:
        raise UnreadableImageError(path, "permission to read it is denied") from None
    except MemoryError:
        raise
    except Exception as error:  # Decoders meet damage with errors of every type.
        raise UnreadableImageError(path, DAMAGED) from error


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


def is_dicom(file: BinaryIO) -> bool:
    head = _head(file)
    return head[DICOM_PREAMBLE_BYTES:] == b"DICM" or head.startswith(DICOM_FIRST_GROUPS)


def _head(file: BinaryIO) -> bytes:
    head = file.read(DICOM_PREAMBLE_BYTES + 4)
    file.seek(0)
    return head


def _decode(file: BinaryIO, size: int, chest_only: bool) -> Image.Image:
    """Go by the content: exports often have the wrong extension, or none."""
    if is_dicom(file):
        from mrid.images.dicom import decode_dicom  # pydicom is slow to import, and most data sets never need it.

        return decode_dicom(file, chest_only=chest_only)
    head = _head(file)
    if head.startswith(b"\xff\xd8\xff"):
        return _decode_jpeg(file, size)
    if head.startswith(b"\x89PNG"):
        return _decode_png(file)
    raise PixelError("it is not a JPEG, PNG or DICOM file")


def _decode_jpeg(file: BinaryIO, size: int) -> Image.Image:
    check_dimensions(*JpegImagePlugin.JpegImageFile(file).size)
    file.seek(0)
    # A download that reserved its space and then broke ends in zeros, which the decoder would take for pixels.
    image = JpegImagePlugin.JpegImageFile(io.BytesIO(file.read().rstrip(b"\0")))
    # Decoding in grey at down to an eighth of the size skips most of the work.
    image.draft("L", (size, size))
    return _upright(image).convert("L")


def _decode_png(file: BinaryIO) -> Image.Image:
    png = PngImagePlugin.PngImageFile(file)
    check_dimensions(*png.size)
    low_byte_mode = LOW_BYTE_MODES.get(str(png.tile[0].args))
    image = _upright(png)
    if image.mode in ("I", "I;16"):
        return _from_16_bits(np.asarray(image, dtype=np.uint16))
    if low_byte_mode:
        file.seek(0)
        low_bytes = PngImagePlugin.PngImageFile(file)
        low_bytes.tile = [tile._replace(args=low_byte_mode) for tile in low_bytes.tile]
        high, low = (np.asarray(half.getchannel("G"), dtype=np.uint16) for half in (image, _upright(low_bytes)))
        visible = np.asarray(image.convert("RGBA").getchannel("A")) > 0
        return _from_16_bits((high << 8 | low) * visible)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return image.convert("L")


def _from_16_bits(values: np.ndarray) -> Image.Image:
    """Pillow's `convert` would clip these to white. An 8-bit picture that was only widened is still that picture."""
    narrow, remainder = np.divmod(values, WIDEN_8_TO_16_BITS)
    return Image.fromarray(equalize(values) if remainder.any() else narrow.astype(np.uint8))


def _upright(image: Image.Image) -> Image.Image:
    image.load()
    # Damaged EXIF says nothing about the pixels.
    with warnings.catch_warnings(action="ignore"), suppress(SyntaxError, struct.error):
        ImageOps.exif_transpose(image, in_place=True)
    return image
