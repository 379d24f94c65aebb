"""The tutorial's commands, taken from its page and run on the `smoke` preset."""

import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from mrid.project.repository import start_repository
from tests.projects import ENVIRONMENT, run, stages_run

ROOT = Path(__file__).parents[1]
COLLEAGUE = "# On your colleague's machine"
# The tests' environment stands in for a new one, and each further seed would be two more runs.
SHORTCUTS = {"make install": "true", "source .venv/bin/activate": "true", "--seeds 3": "--seeds 1"}


def tutorial_blocks():
    page = (ROOT / "docs/tutorial.md").read_text()
    for command, shortcut in SHORTCUTS.items():
        assert command in page
        page = page.replace(command, shortcut)
    return re.findall(r"```sh\n(.*?)```", page, re.DOTALL)


def publish_smoke_checkout(folder):
    """A bare repository of the checkout as it is now, with `smoke`'s parameters."""
    for name in run(ROOT, "git ls-files --cached --others --exclude-standard").splitlines():
        if (ROOT / name).is_file():
            (folder / "checkout" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / "checkout" / name)
    run(folder / "checkout", "mrid use smoke --reset")
    start_repository(folder / "checkout")
    run(folder, "git clone --bare checkout origin.git")


@pytest.mark.slow
def test_the_tutorial_runs_as_written_and_shares_no_patient_data(tmp_path):
    publish_smoke_checkout(tmp_path)
    mine, theirs = tmp_path / "mine", tmp_path / "theirs"
    for clone in (mine, theirs):
        run(tmp_path, f"git clone -c user.name=mrid -c user.email=mrid@localhost origin.git {clone.name}")
    remote = tmp_path / "dvc-remote"
    run(mine, f"dvc remote add --local --default storage {remote}")

    printed = []
    for block in tutorial_blocks():
        if "current.jpg" in block:
            for name, film in zip(
                ("current", "prior"), pd.read_parquet(mine / "data/pairs.parquet")["image_id"], strict=False
            ):
                shutil.copy(next(mine.glob(f"data/phantom/**/{film}.jpg")), theirs / f"{name}.jpg")
        folder = theirs if block.startswith(COLLEAGUE) else mine
        done = subprocess.run(["bash", "-ec", block], cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
        print(block, done.stdout, done.stderr, flush=True)
        assert done.returncode == 0, block
        printed.append((block, done.stdout))

    def output_of(command):
        return next(output for block, output in printed if command in block)

    for score in ("lrrg.ce_rules.f1", "lrrg.change_f1", "progression.zero_shot"):
        assert score in output_of("dvc metrics show")
    rerun = stages_run(output_of("dvc exp run"))
    assert "stage2" in rerun and "stage1" not in rerun
    assert (mine / "reports/ablations/stage2.midm=0.25.tex").is_file()
    assert re.search(r"stage2\.midm +0\.5 +0\.25", output_of("dvc params diff"))
    assert not [file for file in remote.glob("files/*/*/*") if file.read_bytes().startswith((b"PAR1", b"\xff\xd8"))]
    assert not (theirs / "data").exists()
    pushed = run(tmp_path / "origin.git", "git log --all --name-only --format=").splitlines()
    assert "dvc.lock" in pushed
    assert not [name for name in pushed if name.startswith(("data/", "models/", "reports/private/", ".dvc/cache/"))]
    assert "is not in DVC's cache or remote" in run(theirs, "mrid compare HEAD less-midm", succeeds=False)
