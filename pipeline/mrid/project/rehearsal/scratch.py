"""The rehearsal's own folder, and the process that works in it."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

from mrid.errors import MridError
from mrid.files import locked, write_text
from mrid.params.schema import Params
from mrid.project import paths
from mrid.project.memory import memory_advice
from mrid.project.rehearsal.sample import PLAN, write_sample
from mrid.sources.load import Dataset

CURRENT_STAGE = Path("stage.txt")


def scratch_folder() -> Path:
    return paths.state_folder("check")


def rehearse(params: Params, dataset: Dataset | None, reading_seconds: float) -> bool:
    """False if a stage failed, and has said why. It has a process of its own, as the system may kill it for memory."""
    folder = scratch_folder()
    with locked(folder, "checking this project"):
        shutil.rmtree(folder)  # a killed check may have left something
        folder.mkdir(mode=0o700)  # it gets copies of films and reports
        try:
            sample = write_sample(folder, params, paths.project_root(), dataset, reading_seconds)
            write_text(folder / PLAN, sample.model_dump_json())
            shutil.copyfile(paths.TEMPLATE / paths.PIPELINE, folder / paths.PIPELINE)
            status = subprocess.run([sys.executable, "-m", "mrid.stage", "check_device"]).returncode
            if status < 0 and (folder / CURRENT_STAGE).is_file():
                stage, name = (folder / CURRENT_STAGE).read_text(encoding="utf-8"), signal.Signals(-status).name
                cause = f" Most likely {memory_advice(stage, params)}" if status == -signal.SIGKILL else ""
                raise MridError(f"The system ended {stage} with {name}.{cause}")
            return status == 0
        finally:
            shutil.rmtree(folder, ignore_errors=True)
