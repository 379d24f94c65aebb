"""`data.lexicon`: a folder of the user's own change words, findings and views."""

from pathlib import Path

from mrid.files import atomic_path, write_text
from mrid.locations import configured_path
from mrid.params.schema import DataParams
from mrid.text.vocabulary import LEXICON_FILES, Vocabulary
from mrid.workspace import Workspace


def find_lexicon(params: DataParams, root: Path) -> Path | None:
    return None if params.lexicon is None else configured_path("data.lexicon", params.lexicon, root)


def copy_lexicon(params: DataParams, workspace: Workspace) -> None:
    """Later stages depend on the copy, so that an edit reruns them and a move does not."""
    lexicon = find_lexicon(params, workspace.project)
    write_text(workspace.lexicon / "README.txt", "A copy of the files in data.lexicon, if that is set.\n")
    for name in LEXICON_FILES:
        if lexicon and (lexicon / name).is_file():
            with atomic_path(workspace.lexicon / name) as copy:
                copy.write_bytes((lexicon / name).read_bytes())
        else:
            (workspace.lexicon / name).unlink(missing_ok=True)


def own_lexicon(workspace: Workspace) -> Path | None:
    """The copy, or None if the project has only the packaged one."""
    return workspace.lexicon if any((workspace.lexicon / name).is_file() for name in LEXICON_FILES) else None


def own_vocabulary(workspace: Workspace) -> Vocabulary:
    return Vocabulary.read(own_lexicon(workspace))
