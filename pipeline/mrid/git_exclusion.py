"""Keeping an output, which shows films or reports, out of whatever git repository it lands in."""

import re
import shutil
import subprocess
from pathlib import Path

from mrid.errors import MridError


def hide_from_git(output: Path) -> None:
    """Through the clone's own `info/exclude`, because a name in `.gitignore` would be committed."""
    output = output.resolve()
    folder = next(parent for parent in output.parents if parent.is_dir())

    def git(*arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)

    if (
        not shutil.which("git")
        or (found := git("rev-parse", "--show-toplevel", "--git-path", "info/exclude")).returncode
    ):
        return
    if git("--literal-pathspecs", "ls-files", "--", str(output)).stdout:
        raise MridError(f"Git tracks {output.name}, which would hold patient data. Choose another name.")
    if git("check-ignore", "--quiet", "--", str(output)).returncode:
        root, exclude = (folder / line for line in found.stdout.splitlines())
        pattern = re.sub(r"([\\*?\[ ])", r"\\\1", output.relative_to(root.resolve()).as_posix())
        exclude.parent.mkdir(exist_ok=True)
        with exclude.open("a", encoding="utf-8") as listed:
            listed.write(f"\n/{pattern}\n")
