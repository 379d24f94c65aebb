"""A manifest's films, each read once, so that one which moves during a long run loses nothing."""

from contextlib import suppress
from pathlib import Path
from typing import IO

import numpy as np

from mrid.console import track
from mrid.images.header import DicomHeader, read_dicom_header
from mrid.images.reader import UnreadableImageError
from mrid.inference.prediction import read_film
from mrid.inference.predictor import Predictor
from mrid.inference.refusals import refusal


class Films:
    """All are tried before pairing, because one that cannot be used cannot be a prior. Pixels are kept in `store`."""

    def __init__(self, root: Path, names: list[str], predictor: Predictor, store: IO[bytes]) -> None:
        self._store, self._size = store, predictor.bundle.images.size
        self._offsets: dict[str, int] = {}
        self.headers: dict[str, DicomHeader | None] = {}
        self.refused: dict[str, str] = {}
        self.faults: dict[str, list[str]] = {}
        for name in track(names, "Reading images", len(names)):
            with suppress(UnreadableImageError):  # Reading its pixels gives the reason.
                self.headers[name] = read_dicom_header(root / name)
            if reason := refusal([self.headers.get(name)], predictor.bundle.vocabulary):
                self.refused[name] = reason
                continue
            try:
                film = read_film(root / name, predictor)
            except UnreadableImageError as error:
                self.faults.setdefault(error.reason, []).append(name)
                continue
            self._offsets[name] = store.tell()
            store.write(film.tobytes())
        self.readable = list(self._offsets)

    def read(self, names: list[str]) -> np.ndarray:
        return np.stack([self._read_one(name) for name in names])

    def _read_one(self, name: str) -> np.ndarray:
        self._store.seek(self._offsets[name])
        return np.frombuffer(self._store.read(self._size**2), np.uint8).reshape(self._size, self._size)
