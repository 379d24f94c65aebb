import numpy as np
import pytest

from mrid.images.pixels import PixelError, equalize


@pytest.mark.parametrize("dtype", ["uint16", "int16", "int32", "float32"])
def test_each_level_becomes_its_share_of_the_pixels_above_the_darkest(dtype):
    values = np.array([[5, 5, 5, 7], [90, 90, 300, 30000]], dtype)
    assert equalize(values).tolist() == [[0, 0, 0, 51], [153, 153, 204, 255]]


def test_the_full_signed_range_does_not_overflow():
    assert equalize(np.array([[-32768, 0, 1, 32767]], np.int16)).tolist() == [[0, 85, 170, 255]]


def test_pixels_that_are_not_numbers_are_refused():
    with pytest.raises(PixelError, match="not numbers"):
        equalize(np.array([[0, np.nan]]))
