"""What a dataset's reader is given, and what it must say of itself. `readers.py` lists them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from mrid.params.schema import DataParams
from mrid.sources.lexicon import find_lexicon
from mrid.sources.source import Problems, Source
from mrid.text.vocabulary import CHEST, Vocabulary


@dataclass(frozen=True)
class Request:
    """`path` is `data.path`, made absolute. Other paths in `params` start from `root`.

    A reader raises a MridError when it cannot go on. A fault that it can read past goes in `problems`, so that one
    run tells the user of them all. `cache` is a folder for what is slow to list and seldom changes.
    """

    path: Path
    params: DataParams
    root: Path = Path()
    vocabulary: Vocabulary = CHEST
    problems: Problems = field(default_factory=Problems)
    cache: Path | None = None
    lexicon: Path | None = None

    @classmethod
    def of(cls, params: DataParams, root: Path, cache: Path | None = None) -> Self:
        """With the lexicon that `params` names. `path` is filled in once a reader is chosen."""
        lexicon = find_lexicon(params, root)
        return cls(root, params, root, Vocabulary.read(lexicon), Problems(), cache, lexicon)


@dataclass(frozen=True)
class Reader:
    """How to know one dataset's layout, and read it without opening an image.

    `expects` ends the sentence "Set data.path to ...". `own_files` is a pattern for the names of the dataset's files:
    if `data.path` is one of them, `recognises` and `read` get its folder. `uses` names the settings that only some
    readers heed (`reports`, `ms_cxr_t`, `chest_imagenome`, `views`), so that one which would be ignored is refused.
    """

    expects: str
    recognises: Callable[[Path], bool]
    read: Callable[[Request], Source]
    own_files: str = ""
    uses: tuple[str, ...] = ()
