import os
from pathlib import Path

import pytest

from mrid.sources import stamps
from mrid.sources.stamps import MISSING, stamp_files


@pytest.mark.parametrize(("limit", "by_content"), [(1, True), (0, False)])
def test_few_files_are_stamped_by_content_and_many_by_time(tmp_path, monkeypatch, limit, by_content):
    monkeypatch.setattr(stamps, "MAX_FILES_READ", limit)

    def stamp(content, modified):
        (tmp_path / "film").write_bytes(content)
        os.utime(tmp_path / "film", (modified, modified))
        return stamp_files(tmp_path, ["film"])["stamp"].item()

    assert (stamp(b"one", 1) != stamp(b"two", 1)) == by_content
    assert (stamp(b"one", 1) == stamp(b"one", 2)) == by_content


def test_mending_a_files_permissions_changes_its_stamp_in_a_large_collection(tmp_path, monkeypatch):
    monkeypatch.setattr(stamps, "MAX_FILES_READ", 0)
    monkeypatch.setattr(os, "access", lambda file, _: bool(Path(file).stat().st_mode & 0o400))  # Root may read all.
    (tmp_path / "film").write_bytes(b"one")
    (tmp_path / "film").chmod(0)
    denied = stamp_files(tmp_path, ["film"])
    (tmp_path / "film").chmod(0o600)
    assert (denied == stamp_files(tmp_path, ["film"])).iloc[0].to_dict() == {"bytes": True, "stamp": False}


def test_a_slow_disk_is_read_by_threads_in_the_same_order(tmp_path, monkeypatch):
    monkeypatch.setattr(stamps, "BATCH", 2)
    monkeypatch.setattr(stamps, "LONGEST_WAIT_SECONDS", -1)
    for size in range(5):
        (tmp_path / str(size)).write_bytes(b"x" * size)
    assert stamp_files(tmp_path, [*"43", "absent", ".", *"210"])["bytes"].tolist() == [4, 3, MISSING, MISSING, 2, 1, 0]
