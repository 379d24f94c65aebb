"""A folder of results outside any project. It holds patient data, and perhaps some files that are not ours."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mrid.errors import MridError
from mrid.files import locked, read_json, write_json, write_text
from mrid.privacy import PatientData, as_private_as

# Lists the files that the last run wrote, which are all that the next one deletes. Each kind of results has its own,
# so that a timeline never takes the place of an evaluation.
CONTENTS = ".mrid-{kind}.json"
UNFINISHED = ".unfinished"


def check_folder(folder: Path, kind: str = "evaluation") -> None:
    is_ours = (folder / CONTENTS.format(kind=kind)).is_file()
    if folder.exists() and not is_ours and (folder.is_file() or any(folder.iterdir())):
        raise MridError(f"--output {folder} exists, and is neither empty nor an earlier {kind}. Choose a new folder.")


@contextmanager
def replacing_results(folder: Path, originals: PatientData, kind: str = "evaluation") -> Iterator[Path]:
    """Yield an empty folder to work in. If the block succeeds, its files take the place of the earlier results.

    `folder` is hidden from git, and closed to whoever may not read all of `originals`.
    """
    check_folder(folder, kind)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise MridError(f"Cannot write --output {folder} ({error.strerror}). Choose another folder.") from None
    originals.close(folder)
    work, contents = folder / UNFINISHED, folder / CONTENTS.format(kind=kind)
    with as_private_as(folder):
        if not contents.is_file():
            write_json(contents, [])
        # A rule of its own goes wherever the folder is moved or copied.
        write_text(folder / ".gitignore", "# Patient text and images never go to git.\n*\n")
        with locked(work, f"writing its {kind} into {folder}"):
            shutil.rmtree(work)
            work.mkdir()
            yield work
            _move_up(work, folder, contents)


def _move_up(work: Path, folder: Path, contents: Path) -> None:
    earlier, written = set(read_json(contents)), _files(work)
    if taken := [name for name in written if name not in earlier and os.path.lexists(folder / name)]:
        raise MridError(f"{folder / taken[0]} is in the way, and mrid did not write it. Move it, and run again.")
    for name in earlier.intersection(_files(folder)):
        (folder / name).unlink()
    write_json(contents, written)
    for name in written:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (work / name).replace(folder / name)
    shutil.rmtree(work)


def _files(folder: Path) -> list[str]:
    return sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file())
