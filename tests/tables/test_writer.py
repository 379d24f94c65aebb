import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrid.tables.read import read_table
from mrid.tables.writer import write_table


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "written.csv"


def cells(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("text", ["=1+1", "+ effusion", "- Clear lungs.", "@A1", "\t=1+1", "-1+1", "'=1+1", '="007"'])
def test_text_that_a_spreadsheet_would_run_gets_an_apostrophe(path, text):
    write_table(path, pd.DataFrame({"report": [text]}))
    assert cells(path) == [["report"], [f"'{text}"]]
    assert read_table(path, ["report"])["report"].item().strip() == text.strip()


def test_numbers_stay_numbers_and_missing_values_are_blank(path):
    write_table(path, pd.DataFrame({"study_id": ["007", None], "gap": [-1.5, np.nan], "count": [-2, 3]}))
    assert path.read_bytes() == b'\xef\xbb\xbf"study_id","gap","count"\n"007",-1.5,-2\n"","",3\n'


TEXTS = st.text("=+-@'\"a07.é肺 ,;|\t\n", max_size=8).map(str.strip)


@given(st.lists(st.tuples(TEXTS, TEXTS).filter(any), max_size=6))
def test_any_text_is_read_back_unchanged(path, rows):
    write_table(path, pd.DataFrame(rows, columns=["study_id", "report"]))
    assert list(read_table(path, ["study_id", "report"]).itertuples(index=False, name=None)) == rows
