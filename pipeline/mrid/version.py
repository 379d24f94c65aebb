"""Which mrid this is."""

import json
import subprocess
from functools import cache
from importlib.metadata import distribution
from pathlib import Path


@cache
def version() -> str:
    """The release, and the commit where that is known: in a checkout, and when installed from a git URL."""
    package, checkout = distribution("mrid"), Path(__file__).resolve().parents[2]
    commit = json.loads(package.read_text("direct_url.json") or "{}").get("vcs_info", {}).get("commit_id", "")[:12]
    if (checkout / "pipeline").is_dir() and (checkout / ".git").exists():
        command = ["git", "describe", "--always", "--abbrev=12", "--exclude=*"]
        commit = subprocess.run(command, cwd=checkout, capture_output=True, text=True).stdout.strip()
    return f"{package.version} (commit {commit})" if commit else package.version
