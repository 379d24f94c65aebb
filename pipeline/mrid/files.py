"""Files: writing them so that a kill or a full disk never leaves half of one, their digests, and locks."""

import hashlib
import json
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from mrid.console import say

if TYPE_CHECKING:
    import pandas as pd

# A folder too large to read again names its contents in this file.
DIGEST = "digest.txt"


@dataclass(frozen=True)
class HeldFile:
    """Bytes in memory, which the readers of images and tables take in place of a path."""

    name: str
    content: bytes = field(repr=False)
    parent: Path = Path()

    def read_bytes(self) -> bytes:
        return self.content

    def __str__(self) -> str:
        return self.name


Readable = Path | HeldFile


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only if the block succeeds. Each writer has its own."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}.partial")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str, errors: str = "strict") -> None:
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8", errors=errors, newline="\n")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, allow_nan=False) + "\n")


def write_parquet(path: Path, table: "pd.DataFrame") -> None:
    with atomic_path(path) as partial:
        table.reset_index(drop=True).to_parquet(partial, index=False, compression="zstd")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def digest_contents(paths: Iterable[Path]) -> str:
    """A fingerprint of these files and folders that does not depend on where they lie."""
    digest = hashlib.sha256()
    for path in paths:
        inside = [path / DIGEST] if (path / DIGEST).is_file() else sorted(path.rglob("*"))
        for file in filter(Path.is_file, [path, *inside]):
            with file.open("rb") as opened:
                digest.update(file.relative_to(path.parent).as_posix().encode())
                digest.update(hashlib.file_digest(opened, "sha256").digest())
    return digest.hexdigest()


def remembered_digests(path: Path, notes: Path) -> Iterator[tuple[str, str]]:
    """Each file's name and digest. Gigabytes are not read on every run: the folder `notes` remembers them."""
    for file in (path, *sorted(path.rglob("*"))):
        inner = file.relative_to(path)
        if file.is_file() and not any(part.startswith(".") for part in inner.parts):  # a clone's .git, say
            status = file.stat()
            # The change time moves even when a copy keeps the modification time.
            stamp = repr((str(file), status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns))
            if not (note := notes / hashlib.sha256(stamp.encode()).hexdigest()).is_file():
                with file.open("rb") as opened:
                    write_text(note, hashlib.file_digest(opened, "sha256").hexdigest())
            yield inner.as_posix(), note.read_text(encoding="utf-8")


def lock_of(folder: Path) -> FileLock:
    return FileLock(folder.with_name(f"{folder.name}.lock"))


@contextmanager
def locked(folder: Path, work: str) -> Iterator[None]:
    """Make `folder`, and keep other processes out of it until the block ends.

    Experiments share folders of unfinished work, and killing `dvc` alone leaves its stage alive.
    """
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = lock_of(folder)
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        say(f"Another process is {work}. Waiting for it to finish or be stopped.")
        held = lock.acquire()
    with held:
        folder.mkdir(exist_ok=True)
        yield
