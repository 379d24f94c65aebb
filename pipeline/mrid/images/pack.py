"""Decoding every image once, on all cores, into the store that training reads. A stopped packing continues."""

import hashlib
import json
import shutil
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import PIL

from mrid.console import say, track
from mrid.errors import MridError
from mrid.files import locked, write_json, write_parquet
from mrid.images.decode import UnreadableImageError, check_file, read_image
from mrid.images.header import Person, read_dicom_header
from mrid.images.store import HEADERS_NAME, IDS_NAME, UNREADABLE_NAME, RowWriter, remove_rows
from mrid.process import available_cores
from mrid.workers import follow_parent

BATCH_SIZE = 16
BATCHES_AHEAD_PER_WORKER = 3
SECONDS_BETWEEN_SAVES = 1.0
REASONS_SHOWN = 5
READER_SOURCES = ("decode.py", "dicom.py", "pixels.py", "header.py", "anatomy.py")
ROWS_NAME = "rows"
JOURNAL_NAME = "journal.jsonl"
TAG_NAMES = ("header_patient", "misfit", "signs_of_a_copy", *Person._fields)

Reasons = dict[str, str]  # Why each unreadable image is so, by image id.
Tags = dict[str, tuple[str | int | None, ...]]  # What each DICOM image's header says, by image id.
Decoded = tuple[np.ndarray, Reasons, Tags]


@dataclass(frozen=True)
class PackSummary:
    packed: int
    unreadable: int


def pack_images(
    paths: Mapping[str, Path],
    folder: Path,
    size: int,
    *,
    max_unreadable: float,
    workers: int | None,
    resume_folder: Path,
    equalize_all: bool = True,
) -> PackSummary:
    """Write the store to `folder`, in the order of `paths`, and list the images left out in `unreadable.parquet`.

    Fails as soon as more than the share `max_unreadable` is known to be unreadable. `workers=None` uses all cores.
    `equalize_all` is as in `read_image`.
    """
    if not paths:
        raise MridError("There are no images to pack. Check that `data.path` holds frontal images.")
    batches, reasons = _plan_batches(paths, size, equalize_all)
    listing = folder / UNREADABLE_NAME
    _check_share(reasons, paths, max_unreadable, listing)

    read = partial(_read_batch, size=size, equalize_all=equalize_all)

    with locked(resume_folder, f"packing images in {resume_folder}"):
        progress = Progress(resume_folder, batches, size, equalize_all)
        for skipped in progress.finished:
            reasons.update(skipped)
        seen = sum(len(batch.paths) for batch in batches[: len(progress.finished)])
        if seen:
            say(f"Continuing after {seen:,} of {len(paths):,} images.")
        _check_share(reasons, paths, max_unreadable, listing)

        outcomes = _pack(batches[len(progress.finished) :], read, workers or available_cores(), progress)
        with progress.rows, closing(outcomes):
            for image_id, reason in track(outcomes, "Packing images", len(paths), done=seen):
                if reason is not None:
                    reasons[image_id] = reason
                    _check_share(reasons, paths, max_unreadable, listing)

        remove_rows(folder)
        _write_listing(reasons, paths, listing)
        _write_headers(progress.tags, folder / HEADERS_NAME)
        write_json(folder / IDS_NAME, [image_id for image_id in paths if image_id not in reasons])
        progress.move_to(folder)
    if reasons:
        say(f"Skipped {len(reasons):,} of {len(paths):,} images that cannot be read. They are listed in {listing}.")
    return PackSummary(packed=len(paths) - len(reasons), unreadable=len(reasons))


@dataclass(frozen=True)
class _Batch:
    paths: dict[str, Path]
    fingerprint: str


def _plan_batches(paths: Mapping[str, Path], size: int, equalize_all: bool) -> tuple[list[_Batch], Reasons]:
    """Cut `paths` into batches, and find the files that are missing or empty without opening any."""
    recipe = hashlib.sha256(f"{size} {equalize_all} {PIL.__version__}".encode())
    for name in READER_SOURCES:
        recipe.update(Path(__file__).with_name(name).read_bytes())
    batches, reasons = [], {}
    items = iter(paths.items())
    while batch := dict(islice(items, BATCH_SIZE)):
        digest = recipe.copy()
        for image_id, path in batch.items():
            digest.update(json.dumps([image_id, str(path)]).encode())
            try:
                status = check_file(path)
                digest.update(f"{status.st_size} {status.st_mtime_ns}".encode())
            except UnreadableImageError as error:
                reasons[image_id] = error.reason
        batches.append(_Batch(batch, digest.hexdigest()))
    return batches, reasons


def _read_batch(batch: _Batch, size: int, equalize_all: bool) -> Decoded:
    """The readable images as uint8 [n, size, size], why the others are not, and what their headers say."""
    images, reasons, tags = [], {}, Tags()
    for image_id, path in batch.paths.items():
        try:
            # What a film shows is judged with the cohort, which knows the lexicon.
            image = read_image(path, size, equalize_all=equalize_all, chest_only=False)
            header = read_dicom_header(path)
        except UnreadableImageError as error:
            reasons[image_id] = error.reason
            continue
        images.append(image)
        if header:
            tags[image_id] = header.patient_digest, header.misfit, header.signs_of_a_copy, *header.person
    return np.array(images, np.uint8).reshape(-1, size, size), reasons, tags


class Progress:
    """The rows packed so far, kept where DVC will not delete them.

    A journal records each batch with a fingerprint of its files. A later run keeps the leading batches that still
    match, so neither a kill nor a repaired file costs the work done before it. `finished` holds the unreadable images
    of each of those.
    """

    def __init__(self, folder: Path, batches: Sequence[_Batch], size: int, equalize_all: bool) -> None:
        self._journal = folder / JOURNAL_NAME
        self.tags: Tags = {}
        self.finished = list(self._still_valid(batches, size, equalize_all)) if (folder / ROWS_NAME).is_dir() else []
        done = list(zip(batches, self.finished, strict=False))
        self._journal.write_text("".join(self._journal_line(*entry) for entry in done), encoding="utf-8")
        packed = sum(len(batch.paths) - len(reasons) for batch, reasons in done)
        self.rows = RowWriter(folder / ROWS_NAME, (size, size), np.uint8, keep=packed)
        self._unsaved: list[str] = []
        self._saved_at = time.monotonic()

    def add(self, batch: _Batch, images: np.ndarray, reasons: Reasons, tags: Tags) -> None:
        self.rows.append(images)
        self.tags |= tags
        self._unsaved.append(self._journal_line(batch, reasons))
        if time.monotonic() - self._saved_at >= SECONDS_BETWEEN_SAVES:
            self.save()

    def save(self) -> None:
        # Rows go first, so that the journal never promises one that is not on the disk.
        self.rows.sync()
        with self._journal.open("a", encoding="utf-8") as journal:
            journal.writelines(self._unsaved)
        self._unsaved.clear()
        self._saved_at = time.monotonic()

    def move_to(self, folder: Path) -> None:
        """Hand the finished rows over, and leave nothing behind."""
        self._journal.unlink()
        for path in sorted(self.rows.folder.iterdir(), reverse=True):  # The index sorts first, so it arrives last.
            shutil.move(path, folder / path.name)
        self.rows.folder.rmdir()
        with suppress(OSError):
            self._journal.parent.rmdir()

    def _still_valid(self, batches: Sequence[_Batch], size: int, equalize_all: bool) -> Iterator[Reasons]:
        lines = self._journal.read_bytes().splitlines() if self._journal.is_file() else []
        for batch, line in zip(batches, lines, strict=False):
            try:
                fingerprint, reasons, tags = json.loads(line)
            except ValueError:  # A kill cut this line short.
                return
            if fingerprint != batch.fingerprint:
                return
            # A decoder may have been installed, or a permission granted, with no change to the file.
            retry = _Batch({image_id: batch.paths[image_id] for image_id in reasons}, fingerprint)
            if _read_batch(retry, size, equalize_all)[1] != reasons:
                return
            self.tags |= tags
            yield reasons

    def _journal_line(self, batch: _Batch, reasons: Reasons) -> str:
        tags = {image_id: self.tags[image_id] for image_id in batch.paths if image_id in self.tags}
        return json.dumps([batch.fingerprint, reasons, tags]) + "\n"


def _pack(
    batches: Sequence[_Batch], read: Callable[[_Batch], Decoded], workers: int, progress: Progress
) -> Generator[tuple[str, str | None], None, None]:
    """Add the batches to `progress` in order, yielding each image's id with the reason why it is left out, if any."""
    # Processes, because the JPEG 2000 decoders hold the interpreter's lock.
    pool = ProcessPoolExecutor(max(1, min(workers, len(batches))), initializer=follow_parent)
    # Submitting lazily keeps memory flat when the disk is slower than the decoders.
    submissions = (pool.submit(read, batch) for batch in batches)
    try:
        pending = deque(islice(submissions, workers * BATCHES_AHEAD_PER_WORKER))
        for batch in batches:
            images, reasons, tags = pending.popleft().result()
            progress.add(batch, images, reasons, tags)
            pending.extend(islice(submissions, 1))
            yield from ((image_id, reasons.get(image_id)) for image_id in batch.paths)
    except BrokenProcessPool:
        raise MridError(
            "A process that was decoding images died, most likely for lack of memory. "
            "Lower `runtime.workers` and run again: packing continues where it stopped."
        ) from None
    finally:
        progress.save()
        pool.shutdown(cancel_futures=True)


def _check_share(reasons: Reasons, paths: Mapping[str, Path], max_unreadable: float, listing: Path) -> None:
    if len(reasons) / len(paths) <= max_unreadable and len(reasons) < len(paths):
        return
    _write_listing(reasons, paths, listing)
    # Files may be named after their patients, so only the listing has the names.
    causes = "".join(
        f"\n  {count:,}: {reason}" for reason, count in Counter(reasons.values()).most_common(REASONS_SHOWN)
    )
    if len(reasons) == len(paths):
        raise MridError(f"None of the {len(paths):,} images can be read:{causes}\nThey are listed in {listing}.")
    raise MridError(
        f"At least {len(reasons):,} of {len(paths):,} images cannot be read, which is more than the share "
        f"`data.max_unreadable` ({max_unreadable:g}):{causes}\n"
        f"They are listed in {listing}. Repair them, or raise `data.max_unreadable` to go on without them."
    )


def _write_listing(reasons: Reasons, paths: Mapping[str, Path], listing: Path) -> None:
    import pandas as pd  # Imported late: where workers are spawned, each would pay for it.

    rows = [(image_id, str(path), reasons[image_id]) for image_id, path in paths.items() if image_id in reasons]
    write_parquet(listing, pd.DataFrame(rows, columns=["image_id", "path", "reason"], dtype="str"))


def _write_headers(tags: Tags, path: Path) -> None:
    import pandas as pd

    rows = [(image_id, *found) for image_id, found in tags.items()]
    table = pd.DataFrame(rows, columns=["image_id", *TAG_NAMES])
    types = dict.fromkeys(table, "str") | dict.fromkeys(("signs_of_a_copy", "birth_year"), "Int64")
    write_parquet(path, table.astype(types))
