import os
import signal

import pandas as pd
import pytest

from mrid.errors import MridError
from mrid.workers import map_shards
from mrid.workspace import Workspace
from tests.cohorts import cohort_rows, quick_params, write_cohort
from tests.projects import run_stages, stages_from

ROWS = pd.DataFrame({"number": range(7)})


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr("mrid.workers.LEAST_ROWS_IN_A_SHARD", 2)


def numbers_and_place(rows):
    return rows["number"].tolist(), os.getpid()


def die_in_a_worker(rows):
    if rows["number"].iloc[0]:
        os.kill(os.getpid(), signal.SIGKILL)


def fail_while_a_worker_waits(rows):
    signal.pause() if rows["number"].iloc[0] else 1 / 0


def test_every_row_is_in_one_shard_and_no_shard_is_too_small():
    assert [numbers for numbers, _ in map_shards(numbers_and_place, ROWS, 64)] == [[0, 1], [2, 3], [4, 5, 6]]
    assert map_shards(numbers_and_place, ROWS[:3], 64) == [([0, 1, 2], os.getpid())]


def test_a_worker_that_is_killed_is_explained():
    with pytest.raises(MridError, match=r"Lower `runtime\.workers`"):
        map_shards(die_in_a_worker, ROWS, 2)


def test_a_failure_does_not_wait_for_the_workers():
    with pytest.raises(ZeroDivisionError):
        map_shards(fail_while_a_worker_waits, ROWS, 2)


def test_labels_and_reversal_are_the_same_on_any_number_of_workers(tmp_path):
    def outputs(workers):
        params = quick_params(manifest, {"runtime.workers": workers})
        run_stages(stages_from("source", "reverse") if workers == 1 else "build_labels reverse", params, tmp_path)
        tables = [
            pd.read_parquet(tmp_path / one) for one in (Workspace.labels, Workspace.reversed, Workspace.reversal_audit)
        ]
        return tables, (tmp_path / Workspace.reversal_summary).read_text()

    manifest = write_cohort(tmp_path / "films", cohort_rows("a", ["edema", "pneumonia"]))
    (alone, expected), (shared, summary) = outputs(1), outputs(3)
    assert summary == expected and alone[1]["accepted"].sum() > 3
    for found, table in zip(shared, alone, strict=True):
        assert len(table) > 5
        pd.testing.assert_frame_equal(found, table)
