"""`data.lexicon`: a folder of the user's own change words, findings and views."""

import shutil
from pathlib import Path

from mrid.locations import configured_path
from mrid.params.schema import DataParams
from mrid.text.vocabulary import LEXICON_FILES


def find_lexicon(params: DataParams, root: Path) -> Path | None:
    return None if params.lexicon is None else configured_path("data.lexicon", params.lexicon, root)


def copy_lexicon(lexicon: Path | None, folder: Path) -> None:
    """Later stages depend on the copy, so that an edit reruns them and a move does not."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "README.txt").write_text("A copy of the files in data.lexicon, if that is set.\n")
    for name in LEXICON_FILES:
        (folder / name).unlink(missing_ok=True)
        if lexicon and (lexicon / name).is_file():
            shutil.copyfile(lexicon / name, folder / name)
