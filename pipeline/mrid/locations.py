"""What the user names in a parameter: a path, or weights by a path or a Hugging Face id."""

import re
from os import PathLike
from pathlib import Path

from mrid.errors import MridError

HUB_ID = re.compile(r"(?P<owner>\w[\w-]*)/\w[\w.-]*")
STARTER = "starter"


def locate_model(name: str | PathLike[str], root: Path) -> Path:
    """A bundle's folder. The string `starter` is the one in the package, and `./starter` or a `Path` the user's own."""
    return Path(__file__).with_name(STARTER) if name == STARTER else root / Path(name).expanduser()


def locate_weights(name: str, root: Path) -> str:
    """A hub id as it is, and a file or folder by its full path, which a copy of the project can also reach."""
    path = root / Path(name).expanduser()
    return str(path) if path.exists() else name


def configured_path(parameter: str, value: str, root: Path) -> Path:
    """The absolute path of something that must exist. A relative `value` is relative to `root`."""
    try:
        path = (root / Path(value).expanduser()).resolve()
        exists = bool(value.strip()) and path.exists()
    except (OSError, RuntimeError, ValueError) as error:
        raise MridError(f"{parameter}: {value!r} cannot be opened ({error}). Correct the path.") from error
    if not exists:
        relative = "" if Path(value).expanduser().is_absolute() else f" A relative path starts from {root.resolve()}."
        raise MridError(f"{parameter}: {value!r} does not exist. Set it to where the data lies.{relative}")
    return path
