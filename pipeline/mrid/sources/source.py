"""The tables that every reader gives, and what it found wrong with a dataset."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import pandas as pd

from mrid.errors import MridError
from mrid.privacy import PatientData
from mrid.tables.frames import empty_table

SPLITS = ("train", "val", "test")
# The split of an MS-CXR-T patient who would otherwise be trained or validated on.
HELD_OUT = "held_out"

# In the order in which a study's image is chosen. With another views.toml, they stand for its three kinds.
FRONTAL_VIEWS = ("pa", "ap", "frontal")
OTHER_VIEW = "other"
UNKNOWN_VIEW = "unknown"

IMAGE_COLUMNS = ["patient_id", "study_id", "image_id", "view", "time", "split", "path"]
LABEL_COLUMNS = [
    "patient_id",
    "study_id",
    "image_id",
    "prior_study_id",
    "prior_image_id",
    "finding",
    "direction",
    "origin",
    "split",
]
SENTENCE_COLUMNS = ["sentence_1", "sentence_2", "category", "subset"]

EXAMPLES_SHOWN = 5


@dataclass(frozen=True)
class Reports:
    """One row per study that has a report.

    With no `location`, the table holds `study_id` and either `report` or, where the dataset has them apart,
    `findings`, `impression` and `indication`. MIMIC's reports stay in their zip or folder, and the table holds
    `study_id`, `path` within it, `bytes` and `stamp`. `from_labels` marks those that `label_reports.py` wrote.
    """

    table: pd.DataFrame
    location: Path | None = None
    from_labels: bool = False


@dataclass(frozen=True)
class Source:
    """A dataset, read and checked. No image has been opened.

    `kind` is the dataset's short name, which results record, and `name` is for people.
    `images` has one row per listed image: `view` is one of the views above, `time` is the study's, in days (NaN when
    unknown), and `path` is relative to `image_root`. `notes` counts what the reader dropped or assumed.
    `images` may have two more columns: `has_intervals`, which `in_given_order` adds for an order with no dates, and
    `listed_prior`, the id of a study that is named as the prior, `NO_PRIOR` or "".
    `cells` has a manifest's rows as they were written, each with its `image_id` and `study_id`, less the reports.
    `if_missing` tells the user what to do about images that are listed but not there.
    """

    kind: str
    name: str
    images: pd.DataFrame
    image_root: Path
    reports: Reports
    progression: pd.DataFrame = field(default_factory=lambda: empty_table(LABEL_COLUMNS))
    sentences: pd.DataFrame = field(default_factory=lambda: empty_table(SENTENCE_COLUMNS))
    chest_imagenome: Path | None = None
    notes: dict[str, int] = field(default_factory=dict)
    cells: pd.DataFrame | None = None
    if_missing: str = "Finish the download, and unpack it there"
    originals: PatientData = field(default_factory=PatientData)  # the files that it was read from


class Problems:
    """Collects what is wrong with a dataset, so that one run tells the user all of it."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    def add(self, message: str) -> None:
        self.messages.append(message)

    def add_rows(self, file_name: str, faults: dict[str, pd.Series]) -> None:
        """`faults` maps a message, with {} for the row numbers, to which rows of a table have that fault."""
        for message, faulty in faults.items():
            if faulty.any():
                self.add(f"{file_name}: {message.format(rows(faulty.index[faulty]))}")

    @contextmanager
    def collect(self) -> Iterator[None]:
        """Note a MridError from the block, and go on after it."""
        try:
            yield
        except MridError as error:
            self.add(str(error))

    def raise_any(self) -> None:
        if self.messages:
            raise self.error()

    def error(self) -> MridError:
        if len(self.messages) == 1:
            return MridError(self.messages[0])
        listed = "".join(f"\n- {message}" for message in self.messages)
        return MridError(f"The data has {len(self.messages)} problems:{listed}")


def some(values: Iterable[object]) -> str:
    """The first few of `values`, and how many more there are."""
    rest = iter(values)
    shown = ", ".join(str(value) for value in islice(rest, EXAMPLES_SHOWN))
    more = sum(1 for _ in rest)
    return f"{shown} and {more:,} more" if more else shown


def rows(numbers: Iterable[int]) -> str:
    """Point at rows by number. Their cells are never quoted, as a shifted column may hold report text."""
    ordered = sorted(set(numbers))
    return f"{'row' if len(ordered) == 1 else 'rows'} {some(ordered)}"
