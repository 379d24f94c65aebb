import io
import itertools
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageFile, JpegImagePlugin

from mrid.images.decode import UnreadableImageError, read_image
from mrid.images.pixels import equalize


@pytest.fixture
def read(tmp_path):
    """Read bytes from a file with no extension, with 8-bit pixels kept so that they can be compared."""

    def read_bytes(content, size=64):
        (tmp_path / "film").write_bytes(content)
        return read_image(tmp_path / "film", size, equalize_all=False)

    return read_bytes


def encoded(image, kind, **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def png_of_16_bits(channels, claimed_size=None):
    """Pillow cannot write 16-bit colour or alpha."""
    samples = np.dstack(channels).astype(">u2")
    height, width, count = samples.shape
    header = struct.pack(">IIBBBBB", *(claimed_size or (width, height)), 16, {1: 0, 2: 4, 3: 2, 4: 6}[count], 0, 0, 0)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in samples))
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in (b"IHDR" + header, b"IDAT" + data, b"IEND")
    )


def difference(first, second):
    return np.abs(first.astype(int) - second).mean()


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
def test_an_8_bit_png_is_kept_as_it_is(read, picture, mode):
    pixels = read(encoded(Image.fromarray(picture).convert(mode), "PNG"))
    assert pixels.dtype == np.uint8
    np.testing.assert_array_equal(pixels, picture)


def test_a_palette_is_looked_up(read, picture):
    image = Image.fromarray(255 - picture)
    image.putpalette([grey for grey in range(255, -1, -1) for _ in "rgb"])
    np.testing.assert_array_equal(read(encoded(image, "PNG")), picture)


def test_what_is_transparent_becomes_black(read, picture):
    alpha = np.where(picture > 100, 0, 255).astype(np.uint8)
    pixels = read(encoded(Image.fromarray(np.dstack([picture, alpha])), "PNG"))
    np.testing.assert_array_equal(pixels, np.where(picture > 100, 0, picture))


@pytest.mark.parametrize("layout", ["v", "va", "vvv", "vvva"])
def test_a_16_bit_png_is_equalised_at_full_depth_unless_it_was_only_widened(read, picture, raw, layout):
    for values, expected in ((raw, equalize(raw)), (picture.astype(np.uint16) * 257, picture)):
        channels = [values if channel == "v" else np.full_like(values, 65535) for channel in layout]
        np.testing.assert_array_equal(read(png_of_16_bits(channels)), expected)


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_is_kept_as_it_is(read, picture, mode, progressive):
    content = encoded(Image.fromarray(picture).convert(mode), "JPEG", quality=95, progressive=progressive)
    assert difference(read(content), picture) < 1


@pytest.mark.parametrize("trailer", [bytes(500), b"written by a scanner"])
def test_bytes_after_the_end_of_a_jpeg_do_no_harm(read, picture, trailer):
    content = encoded(Image.fromarray(picture), "JPEG")
    np.testing.assert_array_equal(read(content + trailer), read(content))


def test_a_large_jpeg_is_decoded_small_and_in_grey_and_none_of_it_is_cropped(read, picture, monkeypatch):
    content = encoded(Image.fromarray(picture).resize((640, 800)).convert("RGB"), "JPEG", quality=95)
    decoded = set()

    def load(image):
        decoded.add((image.mode, image.size))
        return ImageFile.ImageFile.load(image)

    monkeypatch.setattr(JpegImagePlugin.JpegImageFile, "load", load)
    assert difference(read(content), picture) < 1
    assert decoded == {("L", (80, 100))}


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_an_exif_rotation_is_applied(read, picture, kind):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    assert difference(read(encoded(Image.fromarray(np.rot90(picture)), kind, exif=exif)), picture) < 1


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("exif", [b"Exif\0\0nonsense", b"Exif\0\0II*\0\x08\0\0\0\xff\xff"])
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_damaged_exif_does_not_cost_the_image(read, picture, kind, exif):
    assert difference(read(encoded(Image.fromarray(picture), kind, exif=exif)), picture) < 1


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("padded", [False, True])
def test_a_broken_download_is_refused_even_if_zeros_fill_it_up(read, kind, padded):
    content = encoded(Image.fromarray(np.random.default_rng(0).integers(256, size=(200, 200), dtype=np.uint8)), kind)
    with pytest.raises(UnreadableImageError, match="damaged or cut short"):
        read(content[: len(content) // 2].ljust(len(content) * padded, b"\0"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"<html>Please log in</html>", "not a JPEG, PNG or DICOM"),
        (encoded(Image.new("L", (9, 9), 80), "PNG"), "blank"),
        (png_of_16_bits([np.full((9, 9), 1000)]), "blank"),
    ],
)
def test_the_error_names_the_file_and_the_cause(read, tmp_path, content, cause):
    with pytest.raises(UnreadableImageError, match=cause) as caught:
        read(content)
    assert str(tmp_path / "film") in str(caught.value)


@pytest.mark.parametrize(("name", "cause"), [("absent.jpg", "does not exist"), (".", "not a file")])
def test_a_path_that_is_no_file_is_named(tmp_path, name, cause):
    with pytest.raises(UnreadableImageError, match=cause):
        read_image(tmp_path / name, 64)


def test_too_many_pixels_are_refused_by_the_header_alone(read, picture, monkeypatch):
    jpeg = encoded(Image.fromarray(picture), "JPEG").replace(struct.pack(">HH", 64, 64), struct.pack(">HH", 7000, 8000))
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda _: pytest.fail("The pixels were decoded."))
    for content in (jpeg, png_of_16_bits([picture], claimed_size=(8000, 7000))):
        with pytest.raises(UnreadableImageError, match="8000 x 7000 pixels, over the limit of 50,000,000"):
            read(content)


def test_one_real_film_in_three_formats_gives_nearly_one_array(real_data):
    films = [read_image(path, 256) for path in (real_data / "format-samples").glob("RG1*")]
    assert len(films) == 3
    assert all(difference(*pair) < 2.5 for pair in itertools.combinations(films, 2))


def test_a_real_film_tagged_monochrome1_is_the_negative(real_data):
    plain, negative = (
        read_image(real_data / "format-samples" / f"siim_{name}_jpeg8.dcm", 256, equalize_all=False)
        for name in ("mono2", "fake_mono1")
    )
    assert difference(plain, 255 - negative) < 0.1
