import math

import pandas as pd
import pytest
import torch

from mrid.distributed import DistributedContext
from mrid.errors import MridError
from mrid.model.inputs import Study
from mrid.params.schema import DataParams
from mrid.sources.manifest import read_manifest
from mrid.sources.own_columns import read_own_columns
from mrid.training.batches import BatchMaker
from mrid.training.samples import Sample
from tests.tiny import tiny_trainer


def read(folder, cells, name="brixia", header="Brixia", images="abcd"):
    rows = {"patient_id": "p", "study_id": list("sstt"), "image": list(images), "report": "Clear.", "split": "train"}
    pd.DataFrame(rows | {header: cells}).to_csv(folder / "manifest.csv", index=False)
    return read_own_columns(read_manifest(folder / "manifest.csv", DataParams()), [name])[name]


@pytest.mark.parametrize(("name", "header"), [("brixia_senior", "Brixia Senior"), ("BrixiaSenior", "brixia-senior")])
def test_numbers_are_read_as_people_type_them(tmp_path, name, header):
    assert read(tmp_path, [" 3 ", "2,5", "\u22121", "1e1"], name, header).to_dict() == {
        "a": 3,
        "b": 2.5,
        "c": -1,
        "d": 10,
    }


def test_a_blank_takes_its_studys_value_and_no_other(tmp_path):
    values = read(tmp_path, ["", "4", "NA", ""])
    assert values[:2].tolist() == [4, 4] and values[2:].isna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cells": ["1", "high", "1,250", "inf"]}, "`brixia` in rows 3, 4, 5 is not a plain number"),
        ({"cells": ["1", "2", "", ""], "images": "aacd"}, "rows 2, 3 differs between rows of one image"),
        ({"cells": ""}, "is blank in every row"),
        ({"cells": "1", "header": "brixa"}, "needs one column named `brixia`.* `brixa`"),
    ],
)
def test_a_fault_is_named_by_its_rows(tmp_path, options, message):
    with pytest.raises(MridError, match=message):
        read(tmp_path, **options)


def test_a_batch_has_its_own_films_values_and_the_whole_steps_counts():
    maker = BatchMaker(**vars(tiny_trainer().task.maker) | {"columns": {"score": {"a": 1.0, "b": 2.0}}})
    samples = [Sample(Study(*films), "Clear.") for films in (("a", "b"), ("b", "a"), ("c", "a"), ("b", None))]
    columns = [one.columns["score"] for one in maker.for_step(samples, 2, DistributedContext(torch.device("cpu")), 0)]
    found = torch.cat([torch.stack(column[:2], dim=1) for column in columns])
    torch.testing.assert_close(found, torch.tensor([[1, 2], [2, 1], [math.nan, 1], [2, math.nan]]), equal_nan=True)
    assert {column[2:] for column in columns} == {(3, 2)}
