"""MIMIC's report files, in their zip or unpacked."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

import pandas as pd
from pyarrow import ArrowInvalid

from mrid.errors import MridError
from mrid.files import lock_of, write_parquet
from mrid.sources.source import Reports
from mrid.sources.stamps import MISSING, stamp_files
from mrid.tables.frames import among

MEMBER = re.compile(r"(?:^|[/\\])p\d+[/\\]s(\d+)\.txt$")


def index_reports(location: Path, studies: pd.DataFrame, cache: Path | None = None) -> Reports:
    """Find the report of each of `studies` (`patient_id`, `study_id`) without reading it."""
    if location.is_dir():
        paths = study_folders(studies) + ".txt"
        table = stamp_files(location, paths.tolist())
        table.insert(0, "path", paths.array)
        table.insert(0, "study_id", studies["study_id"].array)
        table = table[table["bytes"] != MISSING]
    else:
        table = _cached_listing(location, cache) if cache else _listing(location)
        table = table[among(table["study_id"], studies["study_id"])].drop_duplicates("study_id")
    return Reports(table.sort_values("study_id", ignore_index=True), location)


def stamp_reports(location: Path, paths: pd.Series) -> pd.DataFrame:
    """`bytes` and `stamp` for each of an index's paths, as they are now."""
    if location.is_dir():
        return stamp_files(location, paths.tolist())
    return _listing(location).drop_duplicates("path").set_index("path").reindex(paths)


def _listing(path: Path) -> pd.DataFrame:
    with open_zip(path) as archive:
        members = [
            (name[1], member.filename, member.file_size, member.CRC)
            for member in archive.infolist()
            if (name := MEMBER.search(member.filename))
        ]
    return pd.DataFrame(members, columns=["study_id", "path", "bytes", "stamp"])


def _cached_listing(path: Path, cache: Path) -> pd.DataFrame:
    """Listing MIMIC's zip takes seconds, and every `dvc repro` needs it. Any write to a file moves its `ctime`."""
    status = path.stat()
    version = (str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns, MEMBER.pattern)
    kept = cache / f"reports-{sha256(repr(version).encode()).hexdigest()[:16]}.parquet"
    with lock_of(cache):
        with suppress(FileNotFoundError, ArrowInvalid):
            return pd.read_parquet(kept)
        for stale in cache.glob("reports-*.parquet"):
            stale.unlink()
        write_parquet(kept, _listing(path))
        return pd.read_parquet(kept)


def study_folders(table: pd.DataFrame) -> pd.Series:
    """`p19/p19000001/s59000001` for each row."""
    return "p" + table["patient_id"].str[:2] + "/p" + table["patient_id"] + "/s" + table["study_id"]


def read_reports(location: Path, paths: Sequence[str]) -> Iterator[str]:
    if location.is_dir():
        yield from (_decode(_read_file(location / path), path) for path in paths)
    else:
        with open_zip(location) as archive:
            yield from (_decode(archive.read(path), path) for path in paths)


@contextmanager
def open_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError) as error:
        raise MridError(
            f"{path} cannot be read as a zip ({error}). Its download probably broke off: fetch it again."
        ) from error


def _read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise MridError(f"The report {path} cannot be read ({error.strerror}). Restore it, and run again.") from error


def _decode(data: bytes, path: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise MridError(f"The report {path} is not UTF-8 text, as MIMIC's are. Fetch the reports again.") from None
