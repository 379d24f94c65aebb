"""One film in two splits, under two paths or as a copy."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from mrid.errors import MridError
from mrid.files import write_text
from mrid.images.reader import UnreadableImageError, read_image
from mrid.sources.frames import differs_within
from mrid.sources.problems import rows, some

SAMPLE_BYTES = 4096
PASSED_NAME = "no_copies.txt"
TRIAL_SIZE = 32


def check_no_copies(films: pd.DataFrame, root: Path, file_name: str, cache: Path | None) -> None:
    """`films` has `path`, `bytes`, `stamp` and `split`, under the table's row numbers."""
    # Uncompressed films all have one size, so each must be opened. That is not done again for the same files.
    listing = pd.util.hash_pandas_object(films[["path", "bytes", "stamp", "split"]], index=False)
    state = hashlib.sha256(listing.to_numpy().tobytes()).hexdigest()
    if cache and (cache / PASSED_NAME).is_file() and (cache / PASSED_NAME).read_text() == state:
        return
    suspects = _across_splits(films[films["bytes"] > 0].assign(content=films["bytes"]))
    steps: list[Callable[[Path, int], str | None]] = [_middle_digest, _whole_digest]
    for digest in steps:
        content = [digest(root / path, size) for path, size in zip(suspects["path"], suspects["bytes"], strict=True)]
        suspects = _across_splits(suspects.assign(content=content))
    copies = [same.index for _, same in suspects.groupby("content") if _is_a_film(root / same["path"].iloc[0])]
    if copies:
        raise MridError(
            f"{file_name}: one image, or a copy of it, is in two splits "
            f"({some(f'[{rows(same)}]' for same in sorted(copies, key=min))}), which would leak it into the scores. "
            "If the rows are one patient's, give them one patient_id and one split. Otherwise remove the wrong row."
        )
    if cache:
        write_text(cache / PASSED_NAME, state)


def _across_splits(films: pd.DataFrame) -> pd.DataFrame:
    films = films.dropna(subset="content")
    return films[differs_within(films["split"], films["content"])]


def _middle_digest(path: Path, size: int) -> str | None:
    try:
        with path.open("rb", buffering=0) as file:
            file.seek(size // 2)
            return f"{size} {hashlib.sha256(file.read(SAMPLE_BYTES)).hexdigest()}"
    except OSError:
        return None  # Packing names the file and the cause.


def _whole_digest(path: Path, size: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_a_film(path: Path) -> bool:
    """Failed downloads and blank films are alike too, and packing leaves them out."""
    try:
        read_image(path, TRIAL_SIZE, chest_only=False)
    except UnreadableImageError:
        return False
    return True
