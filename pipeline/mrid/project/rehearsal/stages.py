"""Running one real stage on the sample, and scaling what it took up to the whole."""

import math
import time
from collections.abc import Callable
from contextlib import redirect_stderr
from io import StringIO
from typing import Any
from unittest.mock import patch

import pandas as pd
import torch

from mrid.bundle.bundle import Bundle
from mrid.bundle.schema import Decoding
from mrid.console import timing_loops
from mrid.findings import labels
from mrid.findings.editor import StateCheck
from mrid.images.store import ImageStore, as_pairs
from mrid.locations import locate_weights
from mrid.model.inputs import Timeline
from mrid.params.schema import Params
from mrid.project import paths
from mrid.project.outside_files import READ_BY
from mrid.project.rehearsal.estimate import Estimate, Work
from mrid.project.rehearsal.pace import forget_peak_memory, peak_memory, steady_seconds, time_training, time_writing
from mrid.project.rehearsal.sample import FURTHER_REPORTS_PER_PAIR, Sample, parallel_workers
from mrid.project.settings import with_overrides
from mrid.sources.source import SPLITS
from mrid.text import tokenizer
from mrid.training.curve import Row
from mrid.training.loop import Trainer, count_steps, validation_gap
from mrid.training.samples import split_texts


class Rehearsal:
    """Make it in the project, and call `run` in the sample's folder, for each stage in the pipeline's order."""

    def __init__(self, params: Params, sample: Sample, device: torch.device) -> None:
        self._params, self._sample, self._device = params, sample, device
        runtime = params.runtime
        self._processes = runtime.processes * runtime.machines
        # Processes on one machine share its cores, all of which the rehearsal has.
        self._slowdown = runtime.processes if device.type == "cpu" else 1
        self._on_sample = with_overrides(params, self._changes())

    def _changes(self) -> dict[str, Any]:
        """One process's share of the work, with no server, and with local weights named by their full paths."""
        named = {key: getattr(getattr(self._params, key.split(".")[0]), key.split(".")[1]) for key in READ_BY}
        return {key: locate_weights(name, paths.project_root()) for key, name in named.items() if name} | {
            "train.batch_size": self._params.train.batch_size // self._processes,
            "runtime.processes": 1,
            "runtime.machines": 1,
            "runtime.workers": 1,
            "reversal.backend": "rules",
            "evaluate.annotation": None,
            "data.max_unreadable": 1.0,  # a share of so few films would say nothing
        }

    def run(self, stage: str, main: Callable[[Params], None], start_up: float) -> Estimate:
        estimate, scale = Estimate(stage, start_up), self._sample.scale("train")

        def fit(trainer: Trainer, *_: Any, **__: Any) -> list[Row]:
            started = time.perf_counter()
            row = self._train(trainer, estimate)
            estimate.once -= time.perf_counter() - started
            return [row]

        forget_peak_memory(self._device)
        with (
            patch.object(Trainer, "fit", fit),
            # The least examples of a word or a finding shrink with the sample, or the model would be another.
            patch.object(tokenizer, "MIN_PATIENTS", math.ceil(tokenizer.MIN_PATIENTS / scale)),
            patch.object(labels, "MIN_EXAMPLES", math.ceil(labels.MIN_EXAMPLES / scale)),
            # An untrained decoder misses every finding, and would write a whole report again for each.
            patch.object(StateCheck, "missing", lambda *_: []),
            redirect_stderr(StringIO()),
        ):
            started = time.perf_counter()
            with timing_loops() as loops:
                main(self._on_sample)
            looping = sum(map(steady_seconds, loops))
            estimate.once += time.perf_counter() - started - looping
            estimate.memory, estimate.gpu_memory = peak_memory(self._device)
            if stage == "generate":
                estimate.work += self._writing()
            elif loops:
                estimate.work.append(self._looping(stage, looping))
        return estimate

    def _train(self, trainer: Trainer, estimate: Estimate) -> Row:
        """A few steps, in place of all."""
        params, stage = self._params, estimate.stage
        is_encoder = stage == "train_encoder"
        length = params.findings if is_encoder else getattr(params, stage)
        batch_size, slowdown = (length.batch_size, 1) if is_encoder else (params.train.batch_size, self._slowdown)
        paired = stage == "finetune" or not (params.train.single_studies or is_encoder or stage == "stage0")
        samples = round(trainer.task.samples * self._sample.scale("train", paired=paired))
        steps = count_steps(length, samples, batch_size)
        pace = time_training(trainer, steps)
        estimate.work.append(Work(steps, "steps", pace.step * slowdown))
        if pace.validation is not None:
            rounds = math.ceil(steps / validation_gap(steps, samples, batch_size))
            share = self._sample.scale("val", paired=paired) * slowdown / self._processes
            estimate.work.append(Work(rounds, "validations", pace.validation * share))
        return pace.last_row

    def _looping(self, stage: str, seconds: float) -> Work:
        """Whatever a stage does under a progress bar grows with the studies that it goes through."""
        scored = (self._params.evaluate.split,)
        splits = {"encode_images": ("train", "val"), "classify": scored, "evaluate": scored}.get(stage, SPLITS)
        paired = stage in ("reverse", "finetune")
        splits = ("train",) if paired else splits
        sharers = {
            "pack_images": parallel_workers(self._params),
            **dict.fromkeys(("finetune", "classify"), self._processes / self._slowdown),
        }
        counts = self._sample.whole.pairs if paired else self._sample.whole.studies
        count, total = sum(counts[split] for split in splits), seconds * self._sample.scale(*splits, paired=paired)
        return Work(count, "pairs" if paired else "studies", total / sharers.get(stage, 1) / max(count, 1))

    def _writing(self) -> list[Work]:
        split, bundle = self._params.evaluate.split, Bundle.load(paths.TRAINED_MODEL)
        pairs, reports = pd.read_parquet(paths.PAIRS), pd.read_parquet(paths.REPORTS)
        timeline, scored = Timeline(pd.read_parquet(paths.TIMELINE), bundle.network.config), pairs["split"] == split
        studies = [
            timeline.study(*pair) for pair in as_pairs(pairs["image_id"][scored], pairs["prior_image_id"][scored])
        ]
        references = split_texts(pairs, reports, "train")["text"].tolist()
        decoding, read = Decoding(**self._params.generate.model_dump()), ImageStore(paths.IMAGES).read
        film, report = time_writing(bundle, decoding, self._device, studies, references, read)
        whole, share = self._sample.whole, self._slowdown / self._processes
        return [
            Work(whole.studies[split], "films", film * share),
            Work(whole.studies[split] + FURTHER_REPORTS_PER_PAIR * whole.pairs[split], "reports", report * share),
        ]
