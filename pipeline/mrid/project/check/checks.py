"""Finding out, before any long work, whether a run can finish."""

import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from glob import escape
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import TYPE_CHECKING, NamedTuple

from ruamel.yaml import YAMLError

from mrid.console import gigabytes, track
from mrid.errors import SHARED_CARD, MridError, lack_of_memory
from mrid.locations import locate_weights
from mrid.model.patches import UNTRAINED_STRIDE, UNTRAINED_WIDTH, count_tokens
from mrid.model.plugged import ARGUMENTS
from mrid.params.loading import flatten, parse_yaml
from mrid.params.schema import PHANTOM, RANDOM, Params
from mrid.plugins import columns_by_stage
from mrid.process import available_cores
from mrid.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd

    from mrid.sources.load import Dataset, Found
    from mrid.sources.source import Source

PHANTOM_FILMS_PER_PATIENT = 4.6
PAPERS_ENCODERS = ("asymmetric", "bidirectional", "symmetric")


class CheckResult(NamedTuple):
    subject: str
    ok: bool
    message: str


class Checks:
    """Each check says what it found, or raises a MridError that names the fix."""

    def __init__(self, params: Params, workspace: Workspace) -> None:
        self._params, self._workspace, self._root = params, workspace, workspace.project
        # Once `data` has passed, unless it is the phantom.
        self.dataset: Dataset | None = None
        self.reading_seconds = 0.0
        self._decoder_bytes = 0

    def all(self) -> list[Callable[[], str]]:
        services = [self.java, self.llm, *([self.trackers] if self._params.runtime.trackers else [])]
        return [self.data, self.progression, self.lexicon, *self.models(), *services, self.device, self.disk]

    def models(self) -> list[Callable[[], str]]:
        return [self.image_encoder, self.text_encoder, self.network, self.chexbert]

    @cached_property
    def _found(self) -> "Found | MridError":
        from mrid.sources.load import inspect_source, load_dataset
        from mrid.sources.own_columns import read_own_columns

        try:
            if self._params.data.path == PHANTOM:
                return inspect_source(self._params.data, self._root)
            started = time.perf_counter()
            self.dataset = dataset = load_dataset(self._params.data, self._root)
            self.reading_seconds = time.perf_counter() - started
            dataset.require_split(self._params.evaluate.split)
            _check_archives(dataset.source)
            read_own_columns(dataset.source, set().union(*columns_by_stage(self._params, self._root).values()))
        except MridError as error:
            return error
        return dataset.found

    def data(self) -> str:
        if isinstance(self._found, MridError):
            raise self._found
        if annotation := self._params.evaluate.annotation:
            from mrid.evaluation.published import read_annotation
            from mrid.locations import configured_path

            read_annotation(configured_path("evaluate.annotation", annotation, self._root), self._params.evaluate.split)
        return self._found.description

    def progression(self) -> str:
        """Evaluation would say this only after all the training. It is no fault: such a cohort still trains."""
        if isinstance(self._found, MridError):
            return "Whether it can be scored depends on the data."
        if self.dataset is None:
            return "Whether it can be scored is known once the phantom is drawn."
        from mrid.evaluation.bootstrap import LEAST_PATIENTS
        from mrid.evaluation.display_names import counted
        from mrid.evaluation.runs.macro_accuracy import unscorable_findings

        split = self._params.evaluate.split
        # Chest ImaGenome's labels take minutes to read, and come second only to those that are given.
        if self.dataset.source.chest_imagenome and not (self.dataset.source.progression["split"] == split).any():
            return "Whether it can be scored is known once Chest ImaGenome is read."
        labels, unread = self._progression_labels(self.dataset, split)
        patients, lacking = labels["patient_id"].nunique(), unscorable_findings(labels)
        found = f"the {split} split has {counted(len(labels), 'label')} of {counted(patients, 'patient')}"
        if set(labels["finding"]) <= lacking.keys():
            if self.dataset.source.reports.from_labels and set(labels["origin"]) <= {"rule_labeler"}:
                return (
                    "It will not be scored: labels of findings show only what came or went. came_or_went scores that."
                )
            if unread and labels.empty:
                return f"Warning: it will not be scored, as {unread}. To score it, set data.progression_labels."
            return (
                f"Warning: it will not be scored, as {found}.\n"
                "A finding needs labels of all three directions, from two or more patients. The model still trains.\n"
                f"To score it, give that split more patients with priors (data.{split}_share, or the split column), "
                "or set data.progression_labels."
            )
        lines = [f"It can be scored: {found}."]
        lines += [f"Not for {finding}: {reason}." for finding, reason in lacking.items()]
        if patients < LEAST_PATIENTS:
            lines.append(f"With fewer than {LEAST_PATIENTS} patients, the run cannot tell it from guessing.")
        return "\n".join(lines)

    def _progression_labels(self, dataset: "Dataset", split: str) -> tuple["pd.DataFrame", str | None]:
        """The split's labels, if every film that is there can be read; and why the reports give none, if so."""
        from mrid.sources.cohort.build import Listing
        from mrid.sources.cohort.progression_labels import build_labels
        from mrid.sources.lexicon import find_lexicon
        from mrid.sources.reports import parse_reports
        from mrid.sources.stamps import MISSING
        from mrid.tables.frames import among

        source, files = dataset.source, dataset.files
        given = source.progression[source.progression["split"] == split]
        images = source.images[
            (source.images["split"] == split) | among(source.images["patient_id"], given["patient_id"])
        ]
        texts = source.reports.table[among(source.reports.table["study_id"], images["study_id"])]
        reports = parse_reports(replace(source.reports, table=texts))[["study_id", "text"]]
        readable = files.loc[files["bytes"] != MISSING, "image_id"].tolist()
        pairs, doubts = Listing(images, readable, source.kind).pair(reports)
        lexicon = find_lexicon(self._params.data, self._root)
        labels, summary = build_labels(given, None, images, readable, pairs, reports, lexicon, doubts.index)
        return labels[labels["split"] == split], summary.get("left_out", {}).get("rule_labeler")

    def lexicon(self) -> str:
        from mrid.sources.lexicon import find_lexicon
        from mrid.text.labeler import RuleLabeler

        if not (folder := find_lexicon(self._params.data, self._root)):
            return "The packaged one, for chest films."
        observations = RuleLabeler(folder).observations
        if self._params.evaluate.chexbert:
            observations.require_chexberts()
        return f"{len(observations.clinical)} findings, {len(observations.progression)} of them with a direction."

    def image_encoder(self) -> str:
        model, crop = self._params.model, self._params.images.crop
        if model.image_encoder == RANDOM:
            tokens, width = count_tokens(crop, UNTRAINED_STRIDE, model.patch_pool), UNTRAINED_WIDTH
        else:
            from mrid.model.image_encoder import check_image_encoder

            name = locate_weights(model.image_encoder, self._root)
            tokens, width = check_image_encoder(name, model.image_layers, crop, model.patch_pool)
        return f"{model.image_encoder}: {tokens} tokens of width {width}."

    def text_encoder(self) -> str:
        model = self._params.model
        if model.text_encoder == RANDOM:
            return "Trained from scratch, with a vocabulary from the training reports."
        from mrid.model.bert import check_bert, load_bert

        name = locate_weights(model.text_encoder, self._root)
        check_bert(name, model.max_tokens)
        return f"{model.text_encoder}: {len(load_bert(name)[1]):,} word pieces."

    def network(self) -> str:
        model = self._params.model
        if model.decoder or model.dual_encoder not in PAPERS_ENCODERS:
            from mrid.project.check.network import try_network

            # In the project, since a language model may not fit in the system's folder for such files.
            (scratch := self._workspace.state("decoder")).mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=scratch) as folder:
                try_network(model, model.decoder and locate_weights(model.decoder, self._root), Path(folder))
                self._decoder_bytes = sum(file.stat().st_size for file in Path(folder).rglob("*"))
        return f"The {model.dual_encoder} encoder compares the films, and {model.decoder or 'the shared stack'} writes."

    def chexbert(self) -> str:
        if self._params.evaluate.chexbert is None:
            return "Not set, so the rule labeler gives the clinical scores."
        from mrid.evaluation.labelers import load_chexbert

        load_chexbert(self._params.evaluate, "cpu", self._root)
        return f"{self._params.evaluate.chexbert} loads."

    def java(self) -> str:
        from mrid.evaluation.metrics.meteor import java_problem

        if not self._params.evaluate.meteor:
            return "Not needed: evaluate.meteor is false."
        if problem := java_problem():
            raise MridError(f"METEOR would be left out: {problem}. Or set evaluate.meteor to false.")
        return "Found, for METEOR."

    def llm(self) -> str:
        reversal = self._params.reversal
        if reversal.backend == "rules":
            return "Not needed: reversal uses rules."
        if self._is_reversed():
            return "Not needed any more: `reverse` is done. Stop the server, so that training has the GPU's memory."
        from mrid.reversal.llm import check_endpoint

        return check_endpoint(reversal)

    def _is_reversed(self) -> bool:
        """Whether DVC has recorded `reverse` for this data and with today's settings, and its output is there."""
        try:
            stages = parse_yaml(self._workspace.lock.read_text(encoding="utf-8"))["stages"]
            recorded = stages["reverse"]["params"][str(Workspace.params)]
            recorded["data.path"] = stages["phantom"]["params"][str(Workspace.params)]["data.path"]
        except (OSError, YAMLError, KeyError, TypeError):
            return False
        current = dict(flatten(self._params.model_dump()))
        return self._workspace.reversed.is_file() and all(current.get(key) == recorded[key] for key in recorded)

    def trackers(self) -> str:
        from mrid.training.trackers import check_trackers

        return check_trackers(self._params.runtime.trackers, self._workspace)

    def device(self) -> str:
        if self._params.runtime.launcher:
            return "runtime.launcher chooses the machine, so its device is checked as the steps are taken."
        return self.local_device()

    def local_device(self) -> str:
        from mrid.devices import choose_device, choose_dtype

        runtime = self._params.runtime
        device = choose_device(runtime.device, runtime.processes)
        gpus = range(runtime.processes) if device.type == "cuda" else []
        name = "; ".join(map(_try_gpu, gpus)) or f"CPU, {available_cores()} cores"
        return f"{name}; training in {str(choose_dtype(self._params.train.precision, device)).removeprefix('torch.')}."

    def disk(self) -> str:
        from mrid.project.check.disk import bytes_needed

        try:
            TemporaryFile(dir=self._root).close()
        except OSError as error:
            raise MridError(f"The project's folder cannot be written to ({error.strerror}). Work in a copy.") from None
        free = shutil.disk_usage(self._root).free
        if isinstance(self._found, MridError):
            return f"{gigabytes(free)} is free. What the run needs depends on the data."
        phantom_films = round(PHANTOM_FILMS_PER_PATIENT * self._params.phantom.patients)
        needed = bytes_needed(self._params, self._found.images or phantom_films, self._root, self._decoder_bytes)
        message = f"A whole run needs {gigabytes(needed)} by our estimate, and {gigabytes(free)} is free."
        if needed > free:
            raise MridError(f"{message} Make room, or move the project to a larger disk.")
        return message


def _try_gpu(index: int) -> str:
    """A card can be listed and yet run nothing."""
    import torch

    from mrid.training.loop import describe_free_memory

    gpu = torch.device("cuda", index)
    try:
        ones = torch.ones(8, 8, device=gpu)
        (ones @ ones).sum().item()
        return describe_free_memory(gpu)
    except RuntimeError as error:
        if lack_of_memory(error):
            raise MridError(f"GPU {index} has no memory free. {SHARED_CARD}") from None
        raise MridError(
            f"GPU {index} cannot compute ({str(error).splitlines()[0]}). Check its driver with `nvidia-smi`, "
            "or hide it with CUDA_VISIBLE_DEVICES."
        ) from None


def run_checks(checks: Iterable[Callable[[], str]]) -> Iterable[CheckResult]:
    for check in checks:
        subject = check.__name__.replace("_", " ")
        try:
            yield CheckResult(subject, True, check())
        except MridError as error:
            yield CheckResult(subject, False, str(error))


def _check_archives(source: "Source") -> None:
    """A zip whose download was resumed badly lists all its members, and fails on a few."""
    from mrid.sources.mimic.report_files import open_zip
    from mrid.sources.source import Problems

    zips = [source.reports.location] if source.reports.location and source.reports.location.is_file() else []
    if source.chest_imagenome and source.chest_imagenome.suffix == ".zip":
        zips.append(source.chest_imagenome)
    problems = Problems()
    for path in zips:
        with problems.collect(), open_zip(path) as archive:
            members = archive.infolist()
            for member in track(members, f"Checking {path.name}", len(members)):
                archive.read(member)
    problems.raise_any()


def not_downloaded(params: Params, workspace: Workspace) -> Iterator[str]:
    """The hub ids whose files are not in Hugging Face's cache. Of CheXbert's base, only the vocabulary is needed."""
    model, evaluate, weights = params.model, params.evaluate, (".safetensors", ".bin", ".pth")
    needed: dict[str, tuple[str, ...]] = {model.image_encoder: weights, model.text_encoder: weights}
    if model.decoder and model.decoder not in ARGUMENTS:  # which lists the plugins' decoders
        needed[model.decoder] = weights
    if evaluate.chexbert:
        needed = {evaluate.chexbert_base: (*weights, ".txt", ".json"), evaluate.chexbert: weights} | needed
    for name, suffixes in needed.items():
        if name != RANDOM and not Path(locate_weights(name, workspace.project)).is_absolute():
            from huggingface_hub.constants import HF_HUB_CACHE

            files = Path(HF_HUB_CACHE).glob(f"models--{escape(name).replace('/', '--')}/snapshots/*/*")
            if not any(file.suffix in suffixes for file in files):
                yield name
