import pandas as pd
import pytest

from mrid.sources.cohort.studies import classify_views


@pytest.mark.parametrize(
    ("expected", "spellings"),
    [
        ("pa", ["PA", "p.a.", "Postero-anterior", "PA erect"]),
        ("ap", ["AP", "AP Supine", "ap_portable", "A-P", "anteroposterior", "\uff21\uff30"]),
        ("frontal", ["frontal", "Front"]),
        (
            "other",
            ["LATERAL", "LL", "L", "PA LLD", "AP AXIAL", "AP RLD", "XTABLE LATERAL", "LAO", "SWIMMERS", "apical"],
        ),
        ("unknown", ["", None, "N/A", "unknown"]),
    ],
)
def test_views_as_people_write_them(expected, spellings):
    assert classify_views(pd.Series(spellings)).tolist() == [expected] * len(spellings)
