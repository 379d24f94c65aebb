"""DICOM files as grey pictures in which bone is bright."""

import warnings
from typing import BinaryIO

import numpy as np
import pydicom
from PIL import Image
from pydicom import uid
from pydicom.pixels import apply_color_lut, get_decoder

from mrid.images.pixels import PixelError, check_dimensions, equalize

PIXEL_KEYWORDS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
# Larger elements are read on first use, so an image over the limit is refused before its pixels are loaded.
DEFER_BYTES = 1 << 16


def decode_dicom(file: BinaryIO) -> Image.Image:
    with warnings.catch_warnings():
        # pydicom's warnings quote the values of tags, which may identify the patient.
        warnings.simplefilter("ignore")
        dataset = pydicom.dcmread(file, force=True, defer_size=DEFER_BYTES)
        _check_header(dataset)
        _check_decoder(dataset)
        values = dataset.pixel_array

        if dataset.PhotometricInterpretation == "PALETTE COLOR":
            values = apply_color_lut(values, dataset)
            values = (values >> 8 * (values.itemsize - 1)).astype(np.uint8)
        if values.ndim == 3:
            if values.dtype == np.uint8:
                return Image.fromarray(values).convert("L")
            values = values.max(axis=2)

        negative_slope = float(dataset.get("RescaleSlope") or 1) < 0
        if (dataset.PhotometricInterpretation == "MONOCHROME1") != negative_slope:
            values = -values if values.dtype.kind == "f" else ~values
        is_picture = dataset.get("BitsStored") == 8 and values.dtype.kind == "u"
        return Image.fromarray(values.astype(np.uint8) if is_picture else equalize(values))


def _check_header(dataset: pydicom.Dataset) -> None:
    if not any(keyword in dataset for keyword in PIXEL_KEYWORDS):
        raise PixelError("the DICOM file has no pixel data; it is not an image, or is cut short")
    check_dimensions(dataset.Columns, dataset.Rows)
    if int(dataset.get("NumberOfFrames") or 1) > 1:
        raise PixelError("the DICOM file has several frames; export the one radiograph")


def _check_decoder(dataset: pydicom.Dataset) -> None:
    if not dataset.file_meta.get("TransferSyntaxUID"):
        dataset.file_meta.TransferSyntaxUID = _infer_transfer_syntax(dataset)
    syntax = dataset.file_meta.TransferSyntaxUID
    try:
        decoder = get_decoder(syntax)
    except NotImplementedError:
        raise PixelError("the DICOM file has an unsupported transfer syntax; export it uncompressed") from None
    if not decoder.is_available:
        raise PixelError(f"no decoder for DICOM's {syntax.name} is installed; run `pip install python-gdcm`")


def _infer_transfer_syntax(dataset: pydicom.Dataset) -> uid.UID:
    """Uncompressed pixels are laid out like the tags before them. Compressed ones start with their own signature."""
    if "PixelData" in dataset and dataset["PixelData"].is_undefined_length:
        frame = next(pydicom.encaps.generate_frames(dataset.PixelData, number_of_frames=1))
        if frame.startswith((b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP")):
            return uid.JPEG2000
        if frame.startswith(b"\xff\xd8") and dataset.BitsStored == 8:
            return uid.JPEGBaseline8Bit
        raise PixelError("the DICOM file is compressed but names no transfer syntax; export it again")
    implicit, little_endian = dataset.original_encoding
    if implicit:
        return uid.ImplicitVRLittleEndian
    return uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian
