"""A folder of results outside any project. It holds patient data, and perhaps some files that are not ours."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mrid.errors import MridError
from mrid.files import locked, read_json, write_json, write_text
from mrid.privacy import PatientData, as_private_as

# Lists the files that the last evaluation wrote, which are all that the next one deletes.
CONTENTS = ".mrid-evaluation.json"
UNFINISHED = ".unfinished"


def check_folder(folder: Path) -> None:
    if folder.exists() and not (folder / CONTENTS).is_file() and (folder.is_file() or any(folder.iterdir())):
        raise MridError(
            f"--output {folder} exists, and is neither empty nor an earlier evaluation. Choose a new folder."
        )


@contextmanager
def replacing_results(folder: Path, originals: PatientData) -> Iterator[Path]:
    """Yield an empty folder to work in. If the block succeeds, its files take the place of the earlier results.

    `folder` is hidden from git, and closed to whoever may not read all of `originals`.
    """
    check_folder(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise MridError(f"Cannot write --output {folder} ({error.strerror}). Choose another folder.") from None
    originals.close(folder)
    work = folder / UNFINISHED
    with as_private_as(folder):
        if not (folder / CONTENTS).is_file():
            write_json(folder / CONTENTS, [])
        # A rule of its own goes wherever the folder is moved or copied.
        write_text(folder / ".gitignore", "# Patient text and images never go to git.\n*\n")
        with locked(work, f"evaluating into {folder}"):
            shutil.rmtree(work)
            work.mkdir()
            yield work
            _move_up(work, folder)


def _move_up(work: Path, folder: Path) -> None:
    earlier, written = set(read_json(folder / CONTENTS)), _files(work)
    for name in earlier.intersection(_files(folder)):
        (folder / name).unlink()
    write_json(folder / CONTENTS, written)
    for name in written:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (work / name).replace(folder / name)
    shutil.rmtree(work)


def _files(folder: Path) -> list[str]:
    return sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file())
