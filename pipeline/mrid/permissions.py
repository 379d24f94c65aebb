"""Keeping what is made from patient data no more open than that data."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path

GROUP_AND_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def closed_bits(originals: Iterable[Path], destination: Path) -> int:
    """The mode bits of those who may not read all of `originals`, for copies in the folder `destination`."""
    folder = destination.stat()
    group = folder.st_gid if folder.st_mode & stat.S_ISGID else os.getegid()

    def denied(status: os.stat_result, need: int) -> int:
        """`need` is a bit of the others' part of a mode. To a file of another group, our group are others."""
        for_group = need << 3 if status.st_gid == group else need
        return stat.S_IRWXO * (not status.st_mode & need) | stat.S_IRWXG * (not status.st_mode & for_group)

    @cache
    def unreachable(parent: Path) -> int:
        real = parent.resolve()
        return denied(real.stat(), stat.S_IXOTH) | (unreachable(real.parent) if real != real.parent else 0)

    closed = 0
    for path in originals:
        with suppress(OSError, ValueError):  # What cannot be found is not copied.
            closed |= denied(path.stat(), stat.S_IROTH)
            closed |= unreachable((path.resolve() if path.is_symlink() else path).parent)
        if closed == GROUP_AND_OTHERS:
            break
    return closed


def closed_to(folder: Path) -> int:
    """The mode bits that `folder` denies its group and the others."""
    return ~folder.stat().st_mode & GROUP_AND_OTHERS if folder.exists() else 0


@contextmanager
def creating_without(bits: int) -> Iterator[None]:
    """No file or folder made in the block, by this process or its children, gets these mode bits."""
    before = os.umask(GROUP_AND_OTHERS)
    os.umask(before | bits)
    try:
        yield
    finally:
        os.umask(before)


def as_private_as(output: Path, *originals: Path) -> AbstractContextManager[None]:
    return creating_without(closed_bits(originals, output.parent))
