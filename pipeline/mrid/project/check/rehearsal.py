"""Running every real stage on a sample, in a folder and a process of its own, and scaling what it took to the whole."""

import gc
import math
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import redirect_stderr
from io import StringIO
from itertools import cycle, islice
from pathlib import Path
from statistics import mean
from typing import TYPE_CHECKING

from mrid.console import timing_loops
from mrid.errors import MemoryAdviceError, MridError, lack_of_memory
from mrid.files import locked, write_text
from mrid.params.loading import with_overrides
from mrid.params.schema import Params
from mrid.plugins import use_project_plugins
from mrid.project.check.checks import Checks
from mrid.project.check.estimate import HEADER, Forecast, Work, forget_peak_memory, peak_memory, summarise
from mrid.project.check.sample import FURTHER_REPORTS_PER_PAIR, CohortSample, parallel_workers, write_sample
from mrid.project.runner import memory_advice, run
from mrid.project.stages import REHEARSAL, STAGES, Stage
from mrid.sources.load import Dataset
from mrid.sources.source import SPLITS
from mrid.workspace import Limits, Workspace

if TYPE_CHECKING:
    import torch

    from mrid.training.loop import Pace

PLAN, CURRENT_STAGE = "sample.json", "stage.txt"


def rehearse(params: Params, project: Workspace, dataset: Dataset | None, reading_seconds: float) -> bool:
    """False if a stage failed, and has said why. It has a process of its own, as the system may kill it for memory."""
    folder = project.state("check")
    with locked(folder, "checking this project"):
        shutil.rmtree(folder)  # a killed check may have left something
        folder.mkdir(mode=0o700)  # it gets copies of films and reports
        try:
            sample = write_sample(Workspace(folder, project.project), params, dataset, reading_seconds)
            write_text(folder / PLAN, sample.model_dump_json())
            status = subprocess.run([sys.executable, "-m", "mrid.stage", REHEARSAL.name], cwd=project.root).returncode
            if status < 0 and (folder / CURRENT_STAGE).is_file():
                stage, name = STAGES[(folder / CURRENT_STAGE).read_text(encoding="utf-8")], signal.Signals(-status).name
                cause = f" Most likely {memory_advice(stage, params)}" if status == -signal.SIGKILL else ""
                raise MridError(f"The system ended {stage.name} with {name}.{cause}")
            return status == 0
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def rehearse_here(params: Params, project: Workspace) -> None:
    """The work of that process, on the machine that `runtime.launcher` chose."""
    start_up, started = time.process_time(), time.perf_counter()
    import torch

    torch.set_flush_denormal(True)  # before its threads start, as in a stage that trains
    from transformers import PreTrainedModel  # noqa: F401 (only to time it)

    from mrid.devices import choose_device

    device = choose_device(params.runtime.device, params.runtime.processes)
    torch.zeros(1, device=device)
    with_torch = start_up + time.perf_counter() - started
    gc.freeze()  # or collecting after each stage would search those libraries' objects
    use_project_plugins(params, project.root)
    if params.runtime.launcher:
        print(f"On the launcher's machine: {Checks(params, project).local_device()}")

    folder = project.state("check")
    sample = CohortSample.model_validate_json((folder / PLAN).read_bytes())
    rehearsal = Rehearsal(params, sample, device, folder, project.project)
    print(HEADER, flush=True)
    forecasts = []
    for stage in STAGES.values():
        is_off = stage.name == "stage0" and params.stage0.is_skipped
        forecast = Forecast(stage.name, with_torch if stage.loads_torch and not is_off else start_up)
        if stage.is_rehearsed:
            write_text(folder / CURRENT_STAGE, stage.name)
            rehearsal.measure(stage, forecast)
        elif stage.name in sample.work:
            forecast.work.append(sample.work[stage.name])
        forecasts.append(forecast)
        print(forecast, flush=True)
    print(f"\n{summarise(forecasts)}", *_left_out(params), sep="\n")


def _left_out(params: Params) -> list[str]:
    reasons = {
        "the LLM's answers": params.reversal.backend == "llm",
        "the published cohorts": params.evaluate.annotation is not None,
        "the traffic between processes": params.runtime.processes * params.runtime.machines > 1,
    }
    unknown = [name for name, applies in reasons.items() if applies]
    return [f"That leaves out the time for {' and '.join(unknown)}."] if unknown else []


class Rehearsal:
    def __init__(
        self, params: Params, sample: CohortSample, device: "torch.device", folder: Path, project: Path
    ) -> None:
        self._params, self._sample, self._device = params, sample, device
        self._workspace = Workspace(folder, project, limits=Limits(sample.scale("train")))
        self._processes = params.runtime.processes * params.runtime.machines
        # Processes on one machine share its cores, all of which the rehearsal has.
        self._slowdown = params.runtime.processes if device.type == "cpu" else 1
        one_process_and_no_server = {
            "train.batch_size": params.train.batch_size // self._processes,
            "runtime.processes": 1,
            "runtime.machines": 1,
            "runtime.workers": 1,
            "reversal.backend": "rules",
            "evaluate.annotation": None,
            "data.max_unreadable": 1.0,  # a share of so few films would say nothing
        }
        self._on_sample = with_overrides(params, one_process_and_no_server)

    def measure(self, stage: Stage, forecast: Forecast) -> None:
        forget_peak_memory(self._device)
        started = time.perf_counter()
        try:
            with redirect_stderr(StringIO()), timing_loops() as loops:
                paces = run(stage, self._on_sample, self._workspace)
        except MemoryAdviceError as error:
            raise MemoryAdviceError(memory_advice(stage, self._params, lack_of_memory(error) or "memory")) from error
        except MridError as error:
            whole = f"`dvc repro {stage.name}` runs it on all, and writes any file that is named here"
            cause = str(error).replace(f"{self._workspace.root}/", "")
            raise MridError(f"{stage.name} failed on a sample of the data ({whole}). {cause}") from error
        looping = sum(map(steady_seconds, loops))
        forecast.once += time.perf_counter() - started - looping - sum(pace.spent for pace in paces)
        forecast.memory, forecast.gpu_memory = peak_memory(self._device)
        forecast.work += [work for pace in paces for work in self.training(stage, pace)]
        if stage.name == "generate":
            forecast.work += self._writing()
        elif loops:
            forecast.work.append(self._looping(stage, looping))

    def training(self, stage: Stage, pace: "Pace") -> list[Work]:
        from mrid.training.loop import count_steps, validation_gap

        sharers = self._processes if stage.runs_on == "every device" else 1
        batch_size, slowdown = pace.batch_size * sharers, self._slowdown if sharers > 1 else 1
        skips_singles = stage.grows_with == "training samples" and not self._params.train.single_studies
        paired = stage.grows_with == "training pairs" or skips_singles
        samples = round(pace.samples * self._sample.scale("train", paired=paired))
        steps = count_steps(pace.length, samples, batch_size)
        work = [Work(steps, "steps", pace.step * slowdown)]
        if pace.validation is not None:
            rounds = math.ceil(steps / validation_gap(steps, samples, batch_size))
            share = self._sample.scale("val", paired=paired) * slowdown / self._processes
            work.append(Work(rounds, "validations", pace.validation * share))
        return work

    def _looping(self, stage: Stage, seconds: float) -> Work:
        """Whatever a stage does in a loop over studies grows with their number."""
        paired = stage.grows_with == "training pairs"
        splits = {
            "encoded studies": ("train", "val"),
            "scored studies": (self._params.evaluate.split,),
            "training pairs": ("train",),
        }.get(stage.grows_with, SPLITS)
        sharers = {"workers": parallel_workers(self._params), "every device": self._processes / self._slowdown}
        counts = self._sample.whole.pairs if paired else self._sample.whole.studies
        count, total = sum(counts[split] for split in splits), seconds * self._sample.scale(*splits, paired=paired)
        return Work(count, "pairs" if paired else "studies", total / sharers.get(stage.runs_on, 1) / max(count, 1))

    def _writing(self) -> list[Work]:
        film, report = _time_writing(self._params, self._workspace, self._device)
        whole, split, share = self._sample.whole, self._params.evaluate.split, self._slowdown / self._processes
        return [
            Work(whole.studies[split], "films", film * share),
            Work(whole.studies[split] + FURTHER_REPORTS_PER_PAIR * whole.pairs[split], "reports", report * share),
        ]


def steady_seconds(loop: Sequence[float]) -> float:
    """A loop's time, less what its first item spent on starting, if there are enough others to tell."""
    return sum(loop) if len(loop) < 3 else min(loop[0], max(loop[1:])) + sum(loop[1:])


def _time_writing(params: Params, workspace: Workspace, device: "torch.device") -> tuple[float, float]:
    """The seconds to encode a film, and to write a report.

    An untrained model never ends a report, so here it stops at the references' mean length.
    """
    import torch

    from mrid.bundle.bundle import Bundle
    from mrid.bundle.schema import Decoding
    from mrid.devices import timed
    from mrid.findings.editor import Editor
    from mrid.images.store import ImageStore, as_pairs
    from mrid.inference.predictor import Predictor
    from mrid.model.inputs import FilmOrder, Timeline

    bundle, (pairs, reports) = Bundle.load(workspace.trained_model), workspace.read_studies()
    config, scored = bundle.network.config, pairs[pairs["split"] == params.evaluate.split]
    references = pairs[pairs["split"] == "train"].merge(reports, on="study_id")["text"]
    tokenizer = bundle.load_decoder(torch.bfloat16).tokenizer
    length = round(mean(len(tokenizer.encode(text, config.max_tokens).ids) for text in references)) + 1
    bundle.network.config = config.model_copy(update={"max_tokens": min(length, config.max_tokens)})
    if editor := Editor.of(bundle, redrafts=False):
        editor.labeler.label("")  # loading it is no part of the pace
    predictor = Predictor(bundle, device, Decoding(**params.generate.model_dump()), editor=editor)

    timeline, films = Timeline.read(workspace, config), as_pairs(scored["image_id"], scored["prior_image_id"])
    batch = [timeline.study(*pair) for pair in islice(cycle(films), params.generate.batch_size)]
    image_ids = list(dict.fromkeys(FilmOrder.of(batch).image_ids))
    encoded, encoding = timed(lambda: predictor.encode(ImageStore(workspace.images).read(image_ids)), device)
    by_id = dict(zip(image_ids, encoded, strict=True))
    _, writing = timed(lambda: predictor.generate(predictor.compare(batch, by_id)), device)
    return encoding / len(image_ids), writing / len(batch)
