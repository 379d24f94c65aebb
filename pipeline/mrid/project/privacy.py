"""Where a project has raw data, and where it has copies of it."""

import os
from collections.abc import Iterator
from pathlib import Path

from mrid.console import say
from mrid.errors import MridError
from mrid.git_exclusion import add_patterns, escaped
from mrid.params.schema import DATA_KEYS, PHANTOM, Params
from mrid.sources.source import Source
from mrid.workspace import Workspace

# Whatever holds copies of films or reports lies in one of these, DVC's cache and temporary experiments included.
FOLDERS_OF_COPIES = ("data", "models", "reports", ".mrid", ".dvc")


def ignore_named_data(root: Path, params: Params) -> None:
    """What `params.yaml` names anyway may be named in `.gitignore` too. Do this before the data is read."""
    inside = [place.relative_to(root) for place in _named_locations(root, params) if root in place.parents]
    if add_patterns(root / ".gitignore", {f"/{escaped(place.parts[0])}" for place in inside}):
        say("The data lies inside the project, so its .gitignore now names it.")


def refuse_loose_data(root: Path, source: Source) -> None:
    if source.kind != "manifest" and source.image_root.resolve() == root:
        raise MridError("The data lies loose in the project, where git would take it. Move it into a folder.")


def close_folders(workspace: Workspace, params: Params, source: Source) -> None:
    """Shut the group or the others out of the project's copies, if they may not read all the raw data."""
    # An experiment's temporary copy has folders of its own.
    root = workspace.project
    folders = dict.fromkeys(place / name for place in (root, workspace.root.resolve()) for name in FOLDERS_OF_COPIES)
    for folder in folders:
        folder.mkdir(exist_ok=True)
    if closed := source.originals.add(*_named_locations(root, params)).close(*folders):
        names = ", ".join(dict.fromkeys(folder.name for folder in closed))
        say(f"Not everyone may read the raw data, so {names} are now as private as it is.")


def _named_locations(root: Path, params: Params) -> Iterator[Path]:
    for name in (*(getattr(params.data, key) for key in DATA_KEYS), params.evaluate.annotation):
        if name not in (None, PHANTOM) and os.path.exists(place := root / os.path.expanduser(name)):  # noqa: PTH110, PTH111
            yield Path(os.path.normpath(place))
