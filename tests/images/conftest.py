import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate


@pytest.fixture
def picture():
    """Smooth, with no symmetry and short of the full range, so a flip, a negative or equalising all show."""
    down, across = np.mgrid[:64, :64]
    return (20 + down**2 / 30 + across).astype(np.uint8)


@pytest.fixture
def raw(picture):
    """A detector's 12-bit values."""
    return picture.astype(np.uint16) * 13 + 100


@pytest.fixture
def write_dicom(tmp_path):
    """`frame` is `values` compressed as `syntax` says. A tag given as None is removed."""

    def write(values, photometric="MONOCHROME2", syntax=uid.ExplicitVRLittleEndian, frame=None, **tags):
        dataset = pydicom.Dataset()
        dataset.SOPClassUID, dataset.SOPInstanceUID = uid.ComputedRadiographyImageStorage, "1.2.3"
        dataset.set_pixel_data(values, photometric, 8 * values.itemsize, generate_instance_uid=False)
        if frame:
            dataset.PixelData = encapsulate([frame])
        if syntax == uid.RLELossless:
            dataset.compress(syntax)
        dataset.file_meta.TransferSyntaxUID = syntax
        for keyword, value in tags.items():
            if value is None:
                delattr(dataset, keyword)
            else:
                setattr(dataset, keyword, value)
        dataset.save_as(tmp_path / "film.dcm", enforce_file_format=True)
        return tmp_path / "film.dcm"

    return write
