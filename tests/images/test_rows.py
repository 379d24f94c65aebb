import pickle

import numpy as np
import pytest

from mrid.errors import MridError
from mrid.images import store
from mrid.images.store import RowReader, RowWriter

VALUES = np.arange(60, dtype=np.float16).reshape(10, 2, 3)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Ten rows, in shards of four."""
    monkeypatch.setattr(store, "SHARD_BYTES", 4 * VALUES[0].nbytes)
    with RowWriter(tmp_path, (2, 3), np.float16) as writer:
        writer.append(VALUES[:3])
        writer.append(VALUES[3:])
    return tmp_path


def test_rows_come_back_in_the_order_asked_for_even_in_another_process(folder):
    assert len(list(folder.glob("shard-*"))) == 3
    reader = pickle.loads(pickle.dumps(RowReader(folder)))
    np.testing.assert_array_equal(reader.read([9, 0, 4, 4]), VALUES[[9, 0, 4, 4]])
    assert reader.read([]).shape == (0, 2, 3)


@pytest.mark.parametrize("keep", [0, 4, 5, 10])
def test_a_writer_continues_after_the_rows_that_it_keeps(folder, keep):
    with RowWriter(folder, (2, 3), np.float16, keep=keep) as writer:
        writer.append(-VALUES[:2])
    reader = RowReader(folder)
    np.testing.assert_array_equal(reader.read(range(len(reader))), np.concatenate([VALUES[:keep], -VALUES[:2]]))


@pytest.mark.parametrize("index", [-1, 10])
def test_a_row_out_of_range_is_refused(folder, index):
    with pytest.raises(IndexError):
        RowReader(folder).read([index])


def test_a_writer_that_failed_leaves_nothing_to_read(folder):
    with pytest.raises(ValueError, match="Expected float16"), RowWriter(folder, (2, 3), np.float16) as writer:
        writer.append(VALUES.astype(np.float32))
    with pytest.raises(MridError, match="missing or unfinished"):
        RowReader(folder)


def test_a_short_shard_is_named(folder):
    (folder / "shard-00001.bin").write_bytes(b"short")
    with pytest.raises(MridError, match=r"shard-00001\.bin is missing or cut short"):
        RowReader(folder)
    with pytest.raises(MridError, match=r"shard-00001\.bin has lost rows"):
        RowWriter(folder, (2, 3), np.float16, keep=6)
