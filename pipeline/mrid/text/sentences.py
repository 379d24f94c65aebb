"""Splitting a report into sentences."""

import re

_BOUNDARY = re.compile(r"(?<=[.!?])(?<!\bDr\.)(?<![ap]\.m\.)(?<!^\d\.)(?<!\. \d\.) ")


def split_sentences(text: str) -> list[str]:
    """The sentences of `text`, each on one line."""
    return [sentence for sentence in _BOUNDARY.split(" ".join(text.split())) if sentence]
