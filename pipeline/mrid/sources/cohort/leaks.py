"""One patient in two splits, under two ids: by a film under two paths, a copy of it, or its DICOM header."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from mrid.errors import MridError
from mrid.files import write_text
from mrid.images.decode import UnreadableImageError, read_image
from mrid.images.sketches import find_copies, sketch_films
from mrid.images.store import ImageStore
from mrid.sources.source import SPLITS, rows, some
from mrid.tables.frames import differs_within

SAMPLE_BYTES = 4096
PASSED_NAME = "no_copies.txt"
TRIAL_SIZE = 32

SAME_PIXELS, SAME_PATIENT = "same_pixels_in_two_splits", "same_header_patient_in_two_splits"
# A PatientID that more patients share than this is what an anonymiser wrote for all.
MOST_IDS_OF_ONE_PATIENT = 3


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


def find_leaks(films: pd.DataFrame, headers: pd.DataFrame, store: ImageStore) -> pd.DataFrame:
    """The `patient_id`, `image_id` and `reason` of each such film. Those that go together share a `group`."""
    films = films[["patient_id", "image_id", "split"]].merge(headers[["image_id", "header_patient"]], how="left")
    sharing = films.groupby("header_patient")["patient_id"].transform("nunique")
    is_personal = (sharing <= MOST_IDS_OF_ONE_PATIENT) & (sharing < films["patient_id"].nunique())
    copies = _copies_across_splits(films, store)
    groups = {SAME_PIXELS: copies, SAME_PATIENT: films["header_patient"].where(is_personal)}
    found = pd.concat(films.assign(reason=reason, group=group) for reason, group in groups.items()).dropna(
        subset="group"
    )
    found = found[differs_within(found["split"], found["group"])]
    return found.sort_values("group")[["patient_id", "image_id", "split", "reason", "group"]]


def join_splits(images: pd.DataFrame, copies: pd.DataFrame) -> pd.Series:
    """Each image's split, once the patients who share a film are all in the most held-out split of any of them."""
    split = images.groupby("patient_id")["split"].first().map({name: rank for rank, name in enumerate(SPLITS)})
    while True:
        highest = copies["patient_id"].map(split).groupby(copies["group"].to_numpy()).transform("max")
        wanted = highest.groupby(copies["patient_id"].to_numpy()).max()
        if wanted.eq(split[wanted.index]).all():
            return images["patient_id"].map(wanted).map(dict(enumerate(SPLITS))).fillna(images["split"])
        split.update(wanted)


def _copies_across_splits(films: pd.DataFrame, store: ImageStore) -> pd.Series:
    """For each film that is in two splits, even resized or compressed again, the id of one of its copies."""
    groups = dict[str, str]()
    known, sketches = list[str](), sketch_films([], store.read)
    # The largest split comes first, since it is only searched.
    for ids in sorted((ids.tolist() for _, ids in films.groupby("split")["image_id"]), key=len, reverse=True):
        for film, places in find_copies(ids, store.read, sketches):
            copies = [known[place] for place in places]
            groups |= dict.fromkeys([*copies, ids[film]], groups.get(copies[0], copies[0]))
        known, sketches = known + ids, np.concatenate([sketches, sketch_films(ids, store.read)])
    return films["image_id"].map(groups)
