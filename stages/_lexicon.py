"""The project's lexicon, as the `source` stage copied it."""

from pathlib import Path

from mrid.project import paths
from mrid.text.vocabulary import LEXICON_FILES, Vocabulary


def own_lexicon() -> Path | None:
    """None if the project has only the packaged one."""
    return paths.LEXICON if any((paths.LEXICON / name).is_file() for name in LEXICON_FILES) else None


def own_vocabulary() -> Vocabulary:
    return Vocabulary.read(own_lexicon())
