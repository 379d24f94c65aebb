"""DICOM files as grey pictures, shown as their tags say: bone bright, shutters closed, and the head at the top."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

import numpy as np
import pydicom
from PIL import Image, ImageDraw
from pydicom import uid
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut, get_decoder, pixel_array

from mrid.images.anatomy import find_misfit
from mrid.images.pixels import DAMAGED, PixelError, check_dimensions, equalize

PIXEL_KEYWORDS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
LAYOUT_KEYWORDS = ("Rows", "Columns", "BitsAllocated", "SamplesPerPixel", "PhotometricInterpretation")
# Larger elements are read on first use, so an image over the limit is refused before its pixels are loaded.
DEFER_BYTES = 1 << 16
# In a fixed order, so that installing one changes no pixel. GDCM is left out: a damaged file makes it end the process.
PLUGINS = ("pillow", "pydicom", "pylibjpeg", "pyjpegls")
END_OF_JPEG = b"\xff\xd9"  # Also ends JPEG 2000 and JPEG-LS.

PRESENTATION_SHAPES = {"MONOCHROME1": "INVERSE", "MONOCHROME2": "IDENTITY"}
# Each shape's tags give its points as row and column, counted from 1.
SHUTTERS = {
    "RECTANGULAR": (
        "ShutterUpperHorizontalEdge",
        "ShutterLeftVerticalEdge",
        "ShutterLowerHorizontalEdge",
        "ShutterRightVerticalEdge",
    ),
    "CIRCULAR": ("CenterOfCircularShutter", "RadiusOfCircularShutter"),
    "POLYGONAL": ("VerticesOfThePolygonalShutter",),
}


@contextmanager
def open_dataset(file: BinaryIO) -> Iterator[pydicom.Dataset]:
    with warnings.catch_warnings():
        # pydicom's warnings quote the values of tags, which may identify the patient.
        warnings.simplefilter("ignore")
        yield pydicom.dcmread(file, force=True, defer_size=DEFER_BYTES)


def decode_dicom(file: BinaryIO, *, chest_only: bool) -> Image.Image:
    with open_dataset(file) as dataset:
        _check_header(dataset)
        if chest_only and (misfit := find_misfit(dataset)):
            raise PixelError(f"{misfit}, and the model reads frontal chest radiographs")
        if not dataset.file_meta.get("TransferSyntaxUID"):
            dataset.file_meta.TransferSyntaxUID = _infer_transfer_syntax(dataset)
        values = _decode_pixels(dataset)

        if dataset.PhotometricInterpretation == "PALETTE COLOR":
            values = apply_color_lut(values, dataset)
            values = (values >> 8 * (values.itemsize - 1)).astype(np.uint8)
        if values.ndim == 3 and values.dtype == np.uint8:
            values, is_picture = np.asarray(Image.fromarray(values).convert("L")), True
        else:
            values = _make_bone_bright(values.max(axis=2) if values.ndim == 3 else values, dataset)
            is_picture = dataset.get("BitsStored") == 8 and values.dtype.kind == "u"
        values = _turn_upright(_close_shutters(values, dataset), dataset)
        return Image.fromarray(values.astype(np.uint8) if is_picture else equalize(values))


def _check_header(dataset: pydicom.Dataset) -> None:
    if not any(keyword in dataset for keyword in PIXEL_KEYWORDS):
        raise PixelError("the DICOM file has no pixel data; it is not an image, or is cut short")
    if missing := [keyword for keyword in LAYOUT_KEYWORDS if not dataset.get(keyword)]:
        raise PixelError(f"the DICOM file lacks the tag {missing[0]}; export it again")
    check_dimensions(dataset.Columns, dataset.Rows)
    if int(dataset.get("NumberOfFrames") or 1) > 1:
        raise PixelError("the DICOM file has several frames; export the one radiograph")


def _decode_pixels(dataset: pydicom.Dataset) -> np.ndarray:
    """Each decoder fails on some sound files, so the next is tried."""
    *first, last = _usable_plugins(dataset)
    for plugin in first:
        with suppress(RuntimeError, ValueError):
            return pixel_array(dataset, decoding_plugin=plugin)
        # The later decoders would fill the rest of a film that is cut short with grey.
        if not _first_frame(dataset).rstrip(b"\0\xff").endswith(END_OF_JPEG):
            raise PixelError(DAMAGED)
    return pixel_array(dataset, decoding_plugin=last)


def _first_frame(dataset: pydicom.Dataset) -> bytes:
    return next(pydicom.encaps.generate_frames(dataset.PixelData, number_of_frames=1))


def _usable_plugins(dataset: pydicom.Dataset) -> list[str]:
    syntax = dataset.file_meta.TransferSyntaxUID
    try:
        decoder = get_decoder(syntax)
    except NotImplementedError:
        raise PixelError("the DICOM file has an unsupported transfer syntax; export it uncompressed") from None
    if decoder.is_native:
        return [""]
    usable = set(decoder.available_plugins)
    if syntax == uid.JPEGExtended12Bit and dataset.BitsStored > 8:
        usable.discard("pillow")
    if plugins := [plugin for plugin in PLUGINS if plugin in usable]:
        return plugins
    raise PixelError(
        f"no decoder for DICOM's {syntax.name} is installed; "
        "run `pip install pylibjpeg pylibjpeg-libjpeg pylibjpeg-openjpeg`"
    )


def _infer_transfer_syntax(dataset: pydicom.Dataset) -> uid.UID:
    """Uncompressed pixels are laid out like the tags before them. Compressed ones start with their own signature."""
    if "PixelData" in dataset and dataset["PixelData"].is_undefined_length:
        frame = _first_frame(dataset)
        if frame.startswith((b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP")):
            return uid.JPEG2000
        if frame.startswith(b"\xff\xd8") and dataset.BitsStored == 8:
            return uid.JPEGBaseline8Bit
        raise PixelError("the DICOM file is compressed but names no transfer syntax; export it again")
    implicit, little_endian = dataset.original_encoding
    if implicit:
        return uid.ImplicitVRLittleEndian
    return uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian


def _make_bone_bright(values: np.ndarray, dataset: pydicom.Dataset) -> np.ndarray:
    """Grey values in rising order of brightness, with the padding around the film as dark as any."""
    padding = _find_padding(values, dataset)
    if _is_negative(dataset):
        values = -values if values.dtype.kind == "f" else ~values
    return values if padding is None else np.where(padding, values.min(), values)


def _is_negative(dataset: pydicom.Dataset) -> bool:
    """Each step from stored value to brightness may reverse the order. Equalising undoes whatever else it does."""
    photometric = dataset.PhotometricInterpretation
    shape = str(dataset.get("PresentationLUTShape") or "").upper()
    if shape in PRESENTATION_SHAPES.values() and shape != PRESENTATION_SHAPES.get(photometric, shape):
        raise PixelError(
            f"its tags PhotometricInterpretation ({photometric}) and PresentationLUTShape ({shape}) disagree on "
            "whether bone is bright; correct the wrong one, or export the film as PNG"
        )
    reversals = [
        _table_falls(dataset, "ModalityLUTSequence") or float(dataset.get("RescaleSlope") or 1) < 0,
        _table_falls(dataset, "VOILUTSequence"),
        photometric == "MONOCHROME1",
    ]
    return sum(reversals) % 2 == 1


def _table_falls(dataset: pydicom.Dataset, keyword: str) -> bool:
    tables = dataset.get(keyword)
    entries = tables[0].get("LUTData") if tables else None
    if isinstance(entries, bytes):
        entries = np.frombuffer(entries, "<u2" if dataset.file_meta.TransferSyntaxUID.is_little_endian else ">u2")
    if entries is None or np.size(entries) < 2:
        return False
    # By halves, as a table's first and last entries are often set apart for padding.
    low, high = np.array_split(np.asarray(entries), 2)
    return bool(low.mean() > high.mean())


def _find_padding(values: np.ndarray, dataset: pydicom.Dataset) -> np.ndarray | None:
    kind = {"float32": "Float", "float64": "DoubleFloat"}.get(values.dtype.name, "")
    tags = (dataset.get(f"{kind}PixelPadding{name}") for name in ("Value", "RangeLimit"))
    limits = [limit for limit in tags if isinstance(limit, int | float)]
    if not limits:
        return None
    if not kind and values.dtype.itemsize == 2:
        # Writers often give the tag another signedness than the pixels.
        limits = np.array(limits).astype(values.dtype).tolist()
    return (values >= min(limits)) & (values <= max(limits))


def _close_shutters(values: np.ndarray, dataset: pydicom.Dataset) -> np.ndarray:
    """As dark as any outside each display shutter (PS3.3 C.7.6.11), as on the screen. Bone is bright already."""
    for shape in _listed(dataset, "ShutterShape"):
        numbers = [int(number) for keyword in SHUTTERS.get(shape, ()) for number in _listed(dataset, keyword)]
        opening = _opening(shape, numbers, *values.shape)
        # Machines that use no shutter may still write its tags, blank or as zeros.
        if opening.any():
            values = np.where(opening, values, values[opening].min())
    return values


def _listed(dataset: pydicom.Dataset, keyword: str) -> list[Any]:
    value = dataset.get(keyword)
    return [one for one in (value if isinstance(value, MultiValue) else [value]) if one not in (None, "")]


def _opening(shape: str, numbers: list[int], height: int, width: int) -> np.ndarray:
    rows, columns = np.ogrid[1 : height + 1, 1 : width + 1]
    match shape, numbers:
        case "RECTANGULAR", [upper, left, lower, right] if upper < lower and left < right:
            return (upper <= rows) & (rows <= lower) & (left <= columns) & (columns <= right)
        case "CIRCULAR", [row, column, radius] if radius > 0:
            return (rows - row) ** 2 + (columns - column) ** 2 <= radius**2
    picture = Image.new("1", (width, height))
    if shape == "POLYGONAL" and len(numbers) >= 6:
        corners = [(column - 1, row - 1) for row, column in zip(numbers[::2], numbers[1::2], strict=False)]
        ImageDraw.Draw(picture).polygon(corners, fill=1)
    return np.asarray(picture)


def _turn_upright(values: np.ndarray, dataset: pydicom.Dataset) -> np.ndarray:
    """A frontal film with the head at the top and the patient's left on the right. Other views stay as stored."""
    directions = dataset.get("PatientOrientation") or ()
    if isinstance(directions, str) or len(directions) != 2:
        return values
    # The tag names where each row leads, then each column. A second letter only refines the first.
    across, down = (direction.strip().upper()[:1] for direction in directions)
    if across in ("H", "F") and down in ("L", "R"):
        values, across, down = values.swapaxes(0, 1), down, across
    if across not in ("L", "R") or down not in ("H", "F"):
        return values
    return values[:: 1 if down == "F" else -1, :: 1 if across == "L" else -1]
