"""The packed images: decoded once, kept raw in a few large files, and read by id at the speed of the disk.

DVC crawls over a million small files, and a memory map counts every page it touches against the process. A few shards
read with `pread` have neither fault, and need no lock between threads or forked workers.
"""

import math
import os
import weakref
from collections.abc import Container, Iterable, Sequence
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np
from numpy.typing import DTypeLike

from mrid.errors import MridError
from mrid.files import read_json, write_json

SHARD_BYTES = 1 << 30
INDEX_NAME = "rows.json"
IDS_NAME = "ids.json"
HEADERS_NAME = "headers.parquet"
UNREADABLE_NAME = "unreadable.parquet"

Pair = tuple[str, str | None]  # a film's id, and its prior's


class ImageStore:
    """What `pack_images` wrote to `folder`. Threads and worker processes may share one store."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._rows = RowReader(folder)
        self.size = self._rows.shape[0]
        self.ids: list[str] = read_json(folder / IDS_NAME)
        self._positions = {image_id: position for position, image_id in enumerate(self.ids)}

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, image_id: object) -> bool:
        return image_id in self._positions

    def read(self, image_ids: Iterable[str]) -> np.ndarray:
        """The images, in the order asked for, as uint8 [n, size, size]."""
        try:
            positions = [self._positions[image_id] for image_id in image_ids]
        except KeyError as error:
            raise MridError(f"Image {error} is not in {self.folder}. Run `dvc repro` to bring it up to date.") from None
        return self._rows.read(positions)


def as_pairs(current: Iterable[str], priors: Iterable[object]) -> list[Pair]:
    """From two columns of a table, where a missing prior is null."""
    return [(film, prior if isinstance(prior, str) else None) for film, prior in zip(current, priors, strict=True)]


class RowWriter:
    """Appends rows of one shape to `folder`, which can be read once the `with` block has ended without an error.

    The first `keep` rows that an earlier writer synced there are kept, and the rest are dropped.
    """

    def __init__(self, folder: Path, shape: Sequence[int], dtype: DTypeLike, *, keep: int = 0) -> None:
        self.folder = folder
        self.shape = tuple(int(side) for side in shape)
        self.dtype = np.dtype(dtype)
        self._row_bytes = math.prod(self.shape) * self.dtype.itemsize
        self._rows_per_shard = max(1, SHARD_BYTES // self._row_bytes)
        self._count = keep
        self._shard: BinaryIO | None = None

        kept = _shard_sizes(folder, keep, self._rows_per_shard, self._row_bytes)
        folder.mkdir(parents=True, exist_ok=True)
        remove_rows(folder, spare=kept)
        for path, size in kept.items():
            if not path.is_file() or path.stat().st_size < size:
                raise MridError(f"Cannot continue: {path} has lost rows. Delete {folder} and run again.")
            os.truncate(path, size)

    def __len__(self) -> int:
        return self._count

    def append(self, rows: np.ndarray) -> None:
        """Add `rows` [n, *shape]."""
        if rows.shape[1:] != self.shape or rows.dtype != self.dtype:
            raise ValueError(f"Expected {self.dtype} rows of shape {self.shape}, got {rows.dtype} {rows.shape[1:]}")
        while len(rows):
            number, filled = divmod(self._count, self._rows_per_shard)
            if self._shard is None:
                self._shard = _shard_path(self.folder, number).open("ab")
            fitting, rows = np.split(rows, [self._rows_per_shard - filled])
            self._shard.write(fitting.tobytes())
            self._count += len(fitting)
            if self._count % self._rows_per_shard == 0:
                self._close_shard()

    def sync(self) -> None:
        """Make the rows so far survive a kill or a power cut."""
        if self._shard is not None:
            self._shard.flush()
            os.fsync(self._shard.fileno())

    def _close_shard(self) -> None:
        if self._shard is not None:
            with self._shard:
                self.sync()
            self._shard = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._close_shard()
        if error_type is None:
            index = {"count": self._count, "shape": self.shape, "dtype": self.dtype.str}
            write_json(self.folder / INDEX_NAME, index | {"rows_per_shard": self._rows_per_shard})


class RowReader:
    """Random access to what a `RowWriter` wrote. `shape` is that of one row."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if not (folder / INDEX_NAME).is_file():
            raise MridError(f"{folder} is missing or unfinished. Run `dvc repro` to make it, or `dvc pull`.")
        index = read_json(folder / INDEX_NAME)
        self.shape: tuple[int, ...] = tuple(index["shape"])
        self.dtype = np.dtype(index["dtype"])
        self._count: int = index["count"]
        self._rows_per_shard: int = index["rows_per_shard"]
        self._row_bytes = math.prod(self.shape) * self.dtype.itemsize
        self._descriptors: list[int] = []
        for path, size in _shard_sizes(folder, self._count, self._rows_per_shard, self._row_bytes).items():
            if not path.is_file() or path.stat().st_size != size:
                raise _damaged(path)
            self._descriptors.append(os.open(path, os.O_RDONLY))
            weakref.finalize(self, os.close, self._descriptors[-1])

    def __len__(self) -> int:
        return self._count

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        # Descriptors mean nothing in a spawned worker, which opens its own.
        return RowReader, (self.folder,)

    def read(self, indices: Sequence[int] | np.ndarray) -> np.ndarray:
        """The rows at `indices`, in that order, as a new array [len(indices), *shape]."""
        rows = np.empty((len(indices), *self.shape), self.dtype)
        buffers = rows.reshape(-1).view(np.uint8).reshape(len(rows), self._row_bytes)
        for buffer, index in zip(buffers, indices, strict=True):
            if not 0 <= index < self._count:
                raise IndexError(f"Row {index} is not among the {self._count} rows of {self.folder}")
            number, position = divmod(int(index), self._rows_per_shard)
            if os.preadv(self._descriptors[number], [buffer.data], position * self._row_bytes) != self._row_bytes:
                raise _damaged(_shard_path(self.folder, number))
        return rows


def remove_rows(folder: Path, spare: Container[Path] = ()) -> None:
    for path in (folder / INDEX_NAME, *folder.glob("shard-*.bin")):
        if path not in spare:
            path.unlink(missing_ok=True)


def _shard_path(folder: Path, number: int) -> Path:
    return folder / f"shard-{number:05}.bin"


def _shard_sizes(folder: Path, count: int, rows_per_shard: int, row_bytes: int) -> dict[Path, int]:
    return {
        _shard_path(folder, number): min(rows_per_shard, count - first) * row_bytes
        for number, first in enumerate(range(0, count, rows_per_shard))
    }


def _damaged(shard: Path) -> MridError:
    return MridError(f"{shard} is missing or cut short. Restore it with `dvc checkout --force` or `dvc pull`.")
