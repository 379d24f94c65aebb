"""What DVC needs of a project: its files, a git repository around them, and locks that it can read."""

import shutil
import subprocess
import time
from pathlib import Path

from mrid.console import say
from mrid.errors import MridError
from mrid.workspace import TEMPLATE, Workspace

TEMPLATE_FILES = ("dvc.yaml", ".dvcignore", ".gitignore", ".dvc/config", ".dvc/.gitignore")
FALLBACK_IDENTITY = {"user.name": "mrid", "user.email": "mrid@localhost"}
# Neither is lost: one lists running commands, and DVC restores the other from its cache of runs.
LOCKS = (Path(".dvc/tmp/rwlock"), Workspace.lock)
LONGEST_WRITE_SECONDS = 2


def copy_template(folder: Path) -> None:
    for name in TEMPLATE_FILES:
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(TEMPLATE / name, folder / name)


def require_git() -> None:
    if not shutil.which("git"):
        raise MridError("DVC needs git, which is not installed. Install it and run again.")


def start_repository(folder: Path) -> None:
    """Commit everything in `folder`. A user with no git identity gets one just for it, as `dvc exp` needs it."""
    _git(folder, "init", "--quiet")
    for key, value in FALLBACK_IDENTITY.items():
        if subprocess.run(["git", "config", key], cwd=folder, capture_output=True).returncode:
            _git(folder, "config", key, value)
    _git(folder, "add", "--all")
    _git(folder, "-c", "commit.gpgsign=false", "commit", "--quiet", "--no-verify", "--message", "Start an MRID project")


def _git(folder: Path, *arguments: str) -> None:
    done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise MridError(f"git failed in {folder}: {' '.join(done.stderr.split())}")


def mend_locks(root: Path = Path()) -> None:
    """DVC empties two files before it writes them, and a kill in between fails every later command."""
    for name in LOCKS:
        if _is_empty(lock := root / name):
            time.sleep(LONGEST_WRITE_SECONDS)
            if _is_empty(lock):  # so no live command is writing it
                lock.unlink()
                say(f"Removed {name}, which a killed `dvc` left empty. `dvc repro` continues from what had finished.")


def _is_empty(file: Path) -> bool:
    return file.is_file() and not file.stat().st_size
