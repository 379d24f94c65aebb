"""The process that copies a curve to one of `accelerate`'s trackers. `trackers.py` starts it.

It reads its job from standard input, and later a word that says how training ended. It keeps no note of what it has
sent: a log on disk is written afresh from the curve, and a server is asked for its last step.
"""

import csv
import json
import os
import re
import shutil
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from filelock import FileLock

PROJECT = "mrid"
SECONDS_BETWEEN_LOOKS = 2
# If training was killed, nobody is left to stop a tracker that hangs.
SECONDS_TO_OUTLIVE_TRAINING = 120
# With these, `accelerate` would wait for the other processes of a job.
SIGNS_OF_A_JOB = ("LOCAL_RANK", "WORLD_SIZE", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE")


class Destination:
    """`folder` holds whatever this tracker keeps on disk."""

    tracker: Any

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def reach(self) -> str:
        """Where the runs go, once that has been seen to work."""
        return str(self.folder)

    def open(self, run: str) -> int:
        """Start `tracker` on a new or a resumed run, and return the last step that it holds."""
        raise NotImplementedError

    def log(self, values: dict[str, float], step: int) -> None:
        self.tracker.log(values, step=step)

    def mark_stopped(self) -> None:
        """Training did not finish."""

    def _emptied(self, run: str) -> str:
        shutil.rmtree(self.folder / run, ignore_errors=True)
        (self.folder / run).mkdir()
        return str(self.folder / run)


class TensorBoard(Destination):
    def open(self, run: str) -> int:
        from accelerate.tracking import TensorBoardTracker

        self._emptied(run)
        self.tracker = TensorBoardTracker(run, self.folder, purge_step=0)  # A viewer that is open forgets them too.
        self.tracker.start()
        return 0


class DVCLive(Destination):
    def open(self, run: str) -> int:
        from accelerate.tracking import DVCLiveTracker

        self.tracker = DVCLiveTracker(dir=self._emptied(run), dvcyaml=None, save_dvc_exp=False)
        self.tracker.start()
        return 0


class MLflow(Destination):
    def reach(self) -> str:
        os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
        os.environ.pop("MLFLOW_RUN_ID", None)  # Every stage would write to that one.
        os.environ.setdefault("MLFLOW_ALLOW_FILE_STORE", "true")
        store = self.folder / "mlruns"
        place = os.environ.setdefault("MLFLOW_TRACKING_URI", str(store))
        import mlflow

        # A server that is down is named at once. Later requests are retried for minutes.
        retries = "MLFLOW_HTTP_REQUEST_MAX_RETRIES"
        usual, os.environ[retries] = os.environ.get(retries, "7"), "0"
        mlflow.search_experiments(max_results=1)
        os.environ[retries] = usual
        return place

    def open(self, run: str) -> int:
        import mlflow
        from accelerate.tracking import MLflowTracker

        name, client = os.environ.get("MLFLOW_EXPERIMENT_NAME", PROJECT), mlflow.MlflowClient()
        with FileLock(self.folder / ".experiment.lock"):  # Experiments that start together would each make it.
            experiment = mlflow.set_experiment(name).experiment_id
        # Made here, because `accelerate` would tag it with the user, the script's path and the git remote.
        earlier = client.search_runs([experiment], f"attributes.run_name = '{run}'")
        run_id = (earlier[0] if earlier else client.create_run(experiment, run_name=run)).info.run_id
        self.tracker = MLflowTracker(name, run_id=run_id)
        self.tracker.start()
        return max((point.step for point in client.get_metric_history(run_id, "loss")), default=0)

    def mark_stopped(self) -> None:
        import mlflow

        mlflow.end_run("KILLED")


class WeightsAndBiases(Destination):
    def reach(self) -> str:
        os.environ |= {"WANDB_ERROR_REPORTING": "false", "WANDB_DOCKER": "", "WANDB_DIR": str(self.folder)}
        import wandb

        # By default it also sends the console, the code, git's state, the packages and a description of the host.
        private = wandb.Settings(
            console="off",
            host="",
            save_code=False,
            disable_code=True,
            disable_git=True,
            x_save_requirements=False,
            x_disable_meta=True,
            x_disable_stats=True,
            x_disable_machine_info=True,
        )
        settings = wandb.setup(private).settings
        if settings.mode not in ("online", "shared"):
            return f"{self.folder} ({settings.mode})"
        if not wandb.login(verify=True):
            raise PermissionError("Run `wandb login`, or set WANDB_MODE=offline.")
        return settings.base_url

    def open(self, run: str) -> int:
        from accelerate.tracking import WandBTracker

        identity = {"name": run, "id": sha256(run.encode()).hexdigest()[:16], "resume": "allow"}
        self.tracker = WandBTracker(os.environ.get("WANDB_PROJECT", PROJECT), dir=self._emptied(run), **identity)
        self.tracker.start()
        return self.tracker.run.step - 1

    def log(self, values: dict[str, float], step: int) -> None:
        self.tracker.log(values, step=step, commit=True)  # or it would wait for the next row

    def mark_stopped(self) -> None:
        self.tracker.run.finish(exit_code=1)


DESTINATIONS = {"tensorboard": TensorBoard, "mlflow": MLflow, "wandb": WeightsAndBiases, "dvclive": DVCLive}


class Training:
    """Whether it is still going on. One that was killed leaves no last word."""

    def __init__(self) -> None:
        self.ended, self.is_finished = threading.Event(), False
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        self.is_finished = sys.stdin.readline().strip() == "finished"
        self.ended.set()
        signal.alarm(SECONDS_TO_OUTLIVE_TRAINING)


def send_new_rows(curve: Path, destination: Destination, last_step: int) -> int:
    rows = []
    with suppress(FileNotFoundError):  # It is replaced whole, so it is never half there.
        rows = list(csv.DictReader(curve.read_text(encoding="utf-8").splitlines()))
    for row in rows:
        if (step := int(row.pop("step"))) > last_step:
            destination.log({name: float(value) for name, value in row.items() if value}, step)
            last_step = step
    return last_step


def serve(job: dict[str, Any], answer: Callable[[str], None]) -> None:
    training, run = Training(), job["run"]
    destination = DESTINATIONS[job["tracker"]](Path(job["folder"]))
    destination.folder.mkdir(parents=True, exist_ok=True)
    place = destination.reach()
    if not run:
        __import__(job["tracker"])
        answer(f"ready {place}")
        return
    from accelerate import PartialState

    PartialState(cpu=True)
    # The process that a killed stage left behind may still be closing this run.
    with FileLock(destination.folder / f".{run['name']}.lock"):
        last_step = destination.open(run["name"])
        destination.tracker.store_init_configuration(run["parameters"])
        answer(f"ready {place}")
        has_ended = False
        while not has_ended:
            has_ended = training.ended.wait(SECONDS_BETWEEN_LOOKS)
            last_step = send_new_rows(Path(run["curve"]), destination, last_step)
        if not training.is_finished:
            destination.mark_stopped()
        destination.tracker.finish()


def main() -> None:
    channel = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # The libraries print too.

    def answer(line: str) -> None:
        without_password = re.sub(r"(?<=://)[^/\s]*@", "", " ".join(line.split()))
        with suppress(BrokenPipeError):
            os.write(channel, f"{without_password}\n".encode(errors="replace"))

    for name in SIGNS_OF_A_JOB:
        os.environ.pop(name, None)
    try:
        serve(json.loads(sys.stdin.readline()), answer)
    except Exception as error:  # the libraries share no base class
        answer(f"failed {type(error).__name__}: {error}")
        os._exit(1)  # On an ordinary exit they would call the server again.
    os._exit(0)


if __name__ == "__main__":
    main()
