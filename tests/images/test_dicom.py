import io
from functools import partial
from pathlib import Path

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import uid
from pydicom.pixels import get_decoder

from mrid.images import decode, dicom
from mrid.images.decode import UnreadableImageError
from mrid.images.pixels import equalize

PYDICOM_SAMPLES = Path(pydicom.__file__).parent / "data" / "test_files"
# 8-bit pixels are kept, so that they can be compared. pydicom's samples are not of chests.
read_image = partial(decode.read_image, equalize_all=False, chest_only=False)


def compressed(values, kind, **options):
    Image.fromarray(values).save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "syntax",
    [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless],
)
def test_deep_pixels_are_equalised(write_dicom, raw, syntax):
    np.testing.assert_array_equal(read_image(write_dicom(raw, syntax=syntax), 64), equalize(raw))


def test_bone_is_bright_however_the_values_are_stored(write_dicom, raw):
    signed = raw.astype(np.int16) - 2000
    for values, tags in [
        (4095 - raw, {"photometric": "MONOCHROME1"}),
        (signed, {}),
        (-signed, {"photometric": "MONOCHROME1"}),
        (4095 - raw, {"RescaleSlope": -1, "RescaleIntercept": 4095}),
        (raw, {"WindowCenter": 500, "WindowWidth": 100}),
    ]:
        np.testing.assert_array_equal(read_image(write_dicom(values, **tags), 64), equalize(raw))


def test_deep_pixels_look_as_mimic_made_its_jpegs(write_dicom):
    values = np.random.default_rng(0).normal(2000, 400, (64, 64)).astype(np.uint16)
    inverted = 255 - ((values - values.min()) / np.ptp(values) * 255).astype(np.uint8)
    mimic = 255 * np.searchsorted(np.sort(inverted.ravel()), inverted, side="right") / inverted.size
    assert np.abs(read_image(write_dicom(values, "MONOCHROME1"), 64) - mimic).max() < 4


def test_8_bit_pixels_are_kept_as_they_are(write_dicom, picture):
    for values, photometric in [
        (picture, "MONOCHROME2"),
        (255 - picture, "MONOCHROME1"),
        (np.dstack([picture] * 3), "RGB"),
    ]:
        np.testing.assert_array_equal(read_image(write_dicom(values, photometric), 64), picture)


@pytest.mark.parametrize("names_its_syntax", [True, False])
def test_pillow_alone_decodes_jpeg_and_jpeg_2000(write_dicom, picture, raw, monkeypatch, names_its_syntax):
    monkeypatch.setattr(dicom, "PLUGINS", ("pillow",))
    for values, syntax, frame, expected in [
        (picture, uid.JPEGBaseline8Bit, compressed(picture, "JPEG", quality=95), picture),
        (raw, uid.JPEG2000Lossless, compressed(raw, "JPEG2000", no_jp2=True), equalize(raw)),
    ]:
        path = write_dicom(values, syntax=syntax, frame=frame)
        if not names_its_syntax:
            dataset = pydicom.dcmread(path)
            del dataset.file_meta.TransferSyntaxUID
            dataset.save_as(path, implicit_vr=False)
        assert np.abs(read_image(path, 64).astype(int) - expected).mean() < 1


@pytest.mark.parametrize("implicit", [True, False])
def test_a_file_with_no_preamble_and_no_transfer_syntax_is_read(write_dicom, raw, implicit):
    path = write_dicom(raw)
    bare = pydicom.Dataset()
    bare.update({element.tag: element for element in pydicom.dcmread(path)})
    bare.save_as(path, implicit_vr=implicit)
    assert b"DICM" not in path.read_bytes()
    np.testing.assert_array_equal(read_image(path, 64), equalize(raw))


@pytest.mark.parametrize(
    ("compressed_name", "twin_name"),
    [("SC_rgb_jpeg_gdcm.dcm", "SC_rgb_rle.dcm"), ("MR_small_jpeg_ls_lossless.dcm", "MR_small.dcm")],
)
def test_lossless_jpeg_is_read_with_the_optional_decoder(compressed_name, twin_name):
    pytest.importorskip("libjpeg", reason="needs pylibjpeg and pylibjpeg-libjpeg")
    np.testing.assert_array_equal(*(read_image(PYDICOM_SAMPLES / name, 64) for name in (compressed_name, twin_name)))


@pytest.mark.parametrize("name", ["SC_rgb_jpeg_gdcm.dcm", "MR_small_jpeg_ls_lossless.dcm", "JPGExtended.dcm"])
def test_a_missing_decoder_is_named_and_not_taken_for_damage(monkeypatch, name):
    monkeypatch.setattr(dicom, "PLUGINS", ("pillow", "pydicom"))
    with pytest.raises(UnreadableImageError, match=r"no decoder for DICOM's JPEG.*pip install pylibjpeg"):
        read_image(PYDICOM_SAMPLES / name, 64)


def test_installing_another_decoder_changes_no_pixel(write_dicom, picture):
    if "pylibjpeg" not in get_decoder(uid.JPEGBaseline8Bit).available_plugins:
        pytest.skip("needs pylibjpeg and pylibjpeg-libjpeg")
    frame = compressed(picture, "JPEG", quality=50)
    pixels = read_image(write_dicom(picture, syntax=uid.JPEGBaseline8Bit, frame=frame), 64)
    np.testing.assert_array_equal(pixels, Image.open(io.BytesIO(frame)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"PixelData": None}, "no pixel data"),
        ({"PhotometricInterpretation": None}, "lacks the tag PhotometricInterpretation"),
        ({"NumberOfFrames": 2}, "several frames"),
        ({"Columns": 8000, "Rows": 7000}, "8000 x 7000 pixels, over the limit"),
        ({"syntax": uid.MPEG2MPML, "frame": b"video!"}, "unsupported transfer syntax"),
        ({"syntax": uid.JPEG2000, "frame": b"broken"}, "damaged"),
        ({"PixelData": bytes(2 * 64 * 64)}, "blank"),
    ],
)
def test_the_error_names_the_file_and_the_cause(write_dicom, raw, options, cause):
    with pytest.raises(UnreadableImageError, match=rf"film\.dcm: .*{cause}"):
        read_image(write_dicom(raw, **options), 64)


def test_a_file_cut_at_any_point_is_refused(write_dicom, raw):
    path = write_dicom(raw)
    content = path.read_bytes()
    for end in [*range(1, 600, 7), len(content) - 2]:
        path.write_bytes(content[:end])
        with pytest.raises(UnreadableImageError):
            read_image(path, 64)


def test_the_next_decoder_is_tried():
    pytest.importorskip("openjpeg", reason="needs pylibjpeg and pylibjpeg-openjpeg")
    assert read_image(PYDICOM_SAMPLES / "GDCMJ2K_TextGBR.dcm", 64).std() > 1


@pytest.mark.parametrize(("kind", "syntax"), [("JPEG", uid.JPEGBaseline8Bit), ("JPEG2000", uid.JPEG2000Lossless)])
def test_the_next_decoder_does_not_make_up_the_rest_of_a_film_that_is_cut_short(write_dicom, kind, syntax):
    values = np.random.default_rng(0).integers(256, size=(64, 64), dtype=np.uint8)
    frame = compressed(values, kind)
    with pytest.raises(UnreadableImageError, match="damaged or cut short"):
        read_image(write_dicom(values, syntax=syntax, frame=frame[: len(frame) // 2]), 64)
