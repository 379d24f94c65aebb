import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import uid

from mrid.images.decode import UnreadableImageError, read_image
from mrid.images.pixels import equalize

RISING = np.arange(4096, dtype="<u2")


def table(entries, vr):
    item = pydicom.Dataset()
    item.add_new("LUTDescriptor", "US", [len(entries), 0, 12])
    item.add_new("LUTData", vr, entries.tobytes() if vr == "OW" else entries.tolist())
    return [item]


def difference(first, second):
    return np.abs(first.astype(int) - second).mean()


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
@pytest.mark.parametrize("vr", ["OW", "US"])
def test_each_falling_table_reverses_the_grey_scale(write_dicom, raw, vr, syntax):
    rising, falling = table(RISING, vr), table(RISING[::-1], vr)
    for values, tags in [
        (raw, {"ModalityLUTSequence": rising, "VOILUTSequence": rising}),
        (4095 - raw, {"ModalityLUTSequence": falling}),
        (4095 - raw, {"VOILUTSequence": falling}),
        (raw, {"ModalityLUTSequence": falling, "VOILUTSequence": falling}),
        (raw, {"VOILUTSequence": falling, "photometric": "MONOCHROME1"}),
        (4095 - raw, {"PresentationLUTShape": "INVERSE", "photometric": "MONOCHROME1"}),
        (raw, {"PresentationLUTShape": "IDENTITY"}),
    ]:
        assert difference(read_image(write_dicom(values, syntax=syntax, **tags), 64), equalize(raw)) < 0.5


@pytest.mark.parametrize(("photometric", "shape"), [("MONOCHROME2", "INVERSE"), ("MONOCHROME1", "IDENTITY")])
def test_tags_that_disagree_on_the_grey_scale_are_refused(write_dicom, raw, photometric, shape):
    with pytest.raises(UnreadableImageError, match=r"PhotometricInterpretation .* PresentationLUTShape .* disagree"):
        read_image(write_dicom(raw, photometric, PresentationLUTShape=shape), 64)


def test_padding_is_black_and_takes_no_share_of_the_grey_scale(write_dicom, raw):
    expected = equalize(np.pad(raw, 8))
    noisy = np.pad(raw, 8, constant_values=((4000, 4001), (4002, 4003)))
    for values, tags in [
        (np.pad(4095 - raw, 8), {"photometric": "MONOCHROME1", "PixelPaddingValue": 0}),
        (np.pad(raw, 8, constant_values=4095), {"PixelPaddingValue": 4095}),
        (noisy, {"PixelPaddingValue": 4003, "PixelPaddingRangeLimit": 4000}),
        (
            np.pad(-raw.astype(np.int16), 8, constant_values=-8000),
            {"photometric": "MONOCHROME1", "PixelPaddingValue": -8000},
        ),
    ]:
        assert difference(read_image(write_dicom(values, **tags), 80), expected) < 0.5


@pytest.mark.parametrize(
    ("orientation", "store"),
    [
        ("L\\F", lambda film: film),
        ("R\\F", np.fliplr),
        ("RP\\FL", np.fliplr),
        ("L\\H", np.flipud),
        ("R\\H", lambda film: np.rot90(film, 2)),
        ("F\\R", np.rot90),
        ("H\\L", lambda film: np.rot90(film, -1)),
        ("F\\L", np.transpose),
        ("A\\F", lambda film: film),
        ("", lambda film: film),
    ],
)
def test_the_film_is_turned_as_its_orientation_says(write_dicom, raw, orientation, store):
    path = write_dicom(np.ascontiguousarray(store(raw)), PatientOrientation=orientation, ViewPosition="PA")
    assert difference(read_image(path, 64), equalize(raw)) < 0.5


ROWS, COLUMNS = np.mgrid[1:65, 1:65]
EDGES = {
    "ShutterLeftVerticalEdge": 9,
    "ShutterRightVerticalEdge": 60,
    "ShutterUpperHorizontalEdge": 4,
    "ShutterLowerHorizontalEdge": 99,
}
CIRCLE = {"CenterOfCircularShutter": [30, 36], "RadiusOfCircularShutter": 29}
IN_EDGES, IN_CIRCLE = (COLUMNS >= 9) & (COLUMNS <= 60) & (ROWS >= 4), np.hypot(ROWS - 30, COLUMNS - 36) <= 29


@pytest.mark.parametrize(
    ("shape", "tags", "shown"),
    [
        ("RECTANGULAR", EDGES, IN_EDGES),
        ("CIRCULAR", CIRCLE, IN_CIRCLE),
        (["RECTANGULAR", "CIRCULAR"], EDGES | CIRCLE, IN_EDGES & IN_CIRCLE),
        ("POLYGONAL", {"VerticesOfThePolygonalShutter": [4, 9, 4, 60, 64, 60, 64, 9]}, IN_EDGES),
        ("RECTANGULAR", dict.fromkeys(EDGES, 0), ROWS > 0),
        ("CIRCULAR", {}, ROWS > 0),
    ],
)
def test_what_a_shutter_hides_is_dark_before_the_film_is_turned(write_dicom, raw, shape, tags, shown):
    expected, stored = equalize(np.where(shown, raw, raw[shown].min())), np.where(shown, raw, 4095).astype(np.uint16)
    for values, photometric in ((stored, "MONOCHROME2"), (4095 - stored, "MONOCHROME1")):
        path = write_dicom(values, photometric, ShutterShape=shape, PatientOrientation="R\\F", **tags)
        assert difference(read_image(path, 64), np.fliplr(expected)) < 0.5


def test_a_film_with_a_shutter_is_the_film_with_a_dark_border(real_data):
    films = (read_image(real_data / "failing-exports" / name, 256) for name in ("shutter.dcm", "shutter_reference.dcm"))
    np.testing.assert_array_equal(*films)


def test_a_real_film_under_unusual_headers(real_data):
    def read(name):
        return read_image(real_data / "dicom-cases" / f"{name}.dcm", 256)

    for name in ("falling_modality_lut", "falling_voi_lut"):
        np.testing.assert_array_equal(read(name), read("reference"))
    assert difference(read("padded"), read("padded_reference")) < 0.5
    with pytest.raises(UnreadableImageError, match="PresentationLUTShape"):
        read("monochrome2_inverse")


def test_an_8_bit_film_is_equalised_and_widening_it_changes_nothing(write_dicom, picture, tmp_path):
    Image.fromarray(picture).save(tmp_path / "film.png")
    np.testing.assert_array_equal(read_image(tmp_path / "film.png", 64), equalize(picture))
    for values in (picture, picture.astype(np.uint16), picture.astype(np.uint16) * 257):
        assert difference(read_image(write_dicom(values), 64), equalize(picture)) < 0.5


@pytest.mark.parametrize("name", ["RG1_UNCR.dcm", "RG1_J2KI.dcm"])
@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_a_real_dicom_and_its_8_bit_export_give_nearly_one_array(real_data, tmp_path, kind, name):
    path = real_data / "format-samples" / name
    dataset = pydicom.dcmread(path)
    shown = (dataset.pixel_array - float(dataset.WindowCenter)) / float(dataset.WindowWidth) + 0.5
    Image.fromarray(np.rint(255 * (1 - shown.clip(0, 1))).astype(np.uint8)).save(tmp_path / "export", kind)
    assert difference(read_image(tmp_path / "export", 256), read_image(path, 256)) < 2.5
