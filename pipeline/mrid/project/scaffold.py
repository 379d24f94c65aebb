"""A new project's files, and the git repository that DVC needs around them."""

import shutil
import subprocess
from pathlib import Path

from mrid.errors import MridError
from mrid.project import paths

TEMPLATE_FILES = ("dvc.yaml", ".dvcignore", ".gitignore", ".dvc/config", ".dvc/.gitignore")
FALLBACK_IDENTITY = {"user.name": "mrid", "user.email": "mrid@localhost"}


def copy_template(folder: Path) -> None:
    for name in TEMPLATE_FILES:
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(paths.TEMPLATE / name, folder / name)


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
