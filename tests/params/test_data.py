import pytest

from mrid.errors import MridError
from mrid.params.loading import flatten
from mrid.project.settings import preset_params


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"data": {"val_share": 0.5, "test_share": 0.5}}, "must sum to less than 1"),
        ({"data": {"date_order": "dmy"}}, "data.date_order.*day_first"),
        ({"data": {"max_unreadable": 5}}, "data.max_unreadable"),
        ({"images": {"size": 128}}, "crop .224. must not exceed size"),
    ],
)
def test_an_impossible_setting_is_named(values, expected):
    with pytest.raises(MridError, match=expected):
        preset_params("paper", dict(flatten(values)))
