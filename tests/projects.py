"""Running commands in a project, as a user would."""

import os
import re
import subprocess
import sys
from pathlib import Path

ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"} | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "HF_HUB_OFFLINE": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "OMP_NUM_THREADS": "1",
}


def run(folder, command, succeeds=True):
    done = subprocess.run(command.split(), cwd=folder, env=ENVIRONMENT, capture_output=True, text=True, timeout=3600)
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    return done.stdout + done.stderr


def stages_run(output):
    return re.findall(r"Running stage '(\w+)'", output)
