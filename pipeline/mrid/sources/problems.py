"""Collecting what is wrong with a dataset, so that one run tells the user all of it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

import pandas as pd

from mrid.errors import MridError

EXAMPLES_SHOWN = 5


class Problems:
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
