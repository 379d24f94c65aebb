"""What a DICOM file's tags say about how its stored values are shown: which end is bright, and which way is up."""

import numpy as np
import pydicom

from mrid.images.pixels import PixelError

PRESENTATION_SHAPES = {"MONOCHROME1": "INVERSE", "MONOCHROME2": "IDENTITY"}


def make_bone_bright(values: np.ndarray, dataset: pydicom.Dataset) -> np.ndarray:
    """Grey values in rising order of brightness, with the padding around the film as dark as any."""
    padding = _find_padding(values, dataset)
    if _is_negative(dataset):
        values = -values if values.dtype.kind == "f" else ~values
    return values if padding is None else np.where(padding, values.min(), values)


def turn_upright(values: np.ndarray, dataset: pydicom.Dataset) -> np.ndarray:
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
