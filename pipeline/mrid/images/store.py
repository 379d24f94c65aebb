"""The packed images: decoded once, then read by id at the speed of the disk."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from mrid.errors import MridError
from mrid.files import read_json
from mrid.images.rows import RowReader

IDS_NAME = "ids.json"
HEADERS_NAME = "headers.parquet"
UNREADABLE_NAME = "unreadable.parquet"

Pair = tuple[str, str | None]  # a film's id, and its prior's


def as_pairs(current: Iterable[str], priors: Iterable[object]) -> list[Pair]:
    """From two columns of a table, where a missing prior is null."""
    return [(film, prior if isinstance(prior, str) else None) for film, prior in zip(current, priors, strict=True)]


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
