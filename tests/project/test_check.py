"""`mrid check`'s rehearsal, its GPU and LLM checks, and running out of memory."""

import re
import time
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import torch

from mrid.console import timing_loops, track
from mrid.errors import MridError, exit_on_error
from mrid.files import write_text
from mrid.project.check import rehearsal
from mrid.project.check.checks import Checks, run_checks
from mrid.project.check.estimate import Forecast, Work, summarise
from mrid.project.check.sample import CohortSample, SplitSizes, write_sample
from mrid.project.runner import advising_on_memory
from mrid.project.settings import preset_params
from mrid.project.stages import STAGES
from mrid.sources.load import load_dataset
from mrid.sources.stored import load_image_files, load_reports, load_studies
from mrid.training.loop import Pace
from mrid.workspace import Workspace
from tests.cohorts import cohort_rows, quick_params, run_project, write_cohort
from tests.tiny import tiny_trainer
from tests.use import write_film

CPU = torch.device("cpu")
SAMPLE = CohortSample(
    whole=SplitSizes(studies={"train": 8000, "val": 500, "test": 0}, pairs={"train": 3000, "val": 100, "test": 0}),
    taken=SplitSizes(studies={"train": 8, "val": 5, "test": 0}, pairs={"train": 6, "val": 5, "test": 0}),
    work={},
)


def test_the_sample_is_whole_patients_who_fill_a_batch_and_has_pairs_however_rare(tmp_path):
    rows = [(f"p{n}", f"s{n}", 0, "train" if n < 300 else "val" if n < 400 else "test") for n in range(420)]
    rows += [(f"p{n}", f"later{n}", 5, split) for n, split in ((7, "train"), (350, "val"))]
    table = pd.DataFrame(rows, columns=["patient_id", "study_id", "day_offset", "split"])
    table["image"] = [write_film(tmp_path / f"{study}.png").name for study in table["study_id"]]
    table.assign(report="No effusion.").to_csv(tmp_path / "manifest.csv", index=False)
    params = preset_params("smoke", {"data.path": "manifest.csv"})
    sample = write_sample(Workspace(tmp_path / "sample", tmp_path), params, load_dataset(params.data, tmp_path), 2.0)

    assert sample.whole.studies == {"train": 301, "val": 101, "test": 20}
    assert sample.whole.pairs == sample.taken.pairs == {"train": 1, "val": 1, "test": 0}
    taken, source = sample.taken.studies, tmp_path / "sample" / Workspace.source
    assert 96 <= taken["train"] <= 98 and 28 <= taken["val"] <= 34 and not taken["test"]
    studies = set(load_studies(source)[0]["study_id"])
    assert studies == set(load_reports(source).table["study_id"]) and {"s7", "later7", "s350", "later350"} < studies
    assert len(load_image_files(source)) == len(studies) == sum(taken.values())


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, [(2000, "steps", 0.5), (4, "validations", 25)]),
        ({"train.single_studies": False}, [(1000, "steps", 0.5), (4, "validations", 5)]),
        ({"stage2.max_steps": 30}, [(30, "steps", 0.5), (1, "validations", 25)]),
    ],
)
def test_a_stages_time_is_its_pace_times_the_whole_runs_work(changes, expected):
    params = preset_params("smoke", {"stage2.epochs": 2, "stage2.max_steps": None} | changes)
    pace = Pace(params.stage2, samples=8, batch_size=8, step=0.5, validation=0.25, spent=9)
    assert rehearsal.Rehearsal(params, SAMPLE, CPU, Path(), Path()).training(STAGES["stage2"], pace) == expected


def test_a_few_real_steps_are_timed():
    trainer = tiny_trainer()
    before = trainer.task.network.text.word_bias.clone()
    [row], pace = trainer.rehearse(preset_params("smoke", {"stage2.max_steps": 3}).stage2, scale=100)
    assert row["step"] == 2 and 0 < pace.step < pace.spent and pace.validation > 0
    assert not torch.equal(trainer.task.network.text.word_bias, before)


def test_a_loops_start_is_not_multiplied(monkeypatch):
    now = [0]
    monkeypatch.setattr("mrid.console.time", SimpleNamespace(perf_counter=lambda: now[0], monotonic=time.monotonic))
    with timing_loops() as loops:
        for seconds in track([30, 2, 3], "Working", 3):
            now[0] += seconds
    assert loops == [[30, 2, 3]] and rehearsal.steady_seconds(loops[0]) == 8


def test_the_summary_adds_the_stages_up():
    estimates = [Forecast("stage1", 600, [Work(100_000, "steps", 0.3)], 2e9, 13e9), Forecast("generate", 0, [], 3e9)]
    assert summarise(estimates) == (
        "A whole run will take about 8.5 hours (8:30:00). Peak memory is 3.0 GB, and 13.0 GB on each GPU."
    )


def exhaust_the_cpu():
    torch.empty(2**60, dtype=torch.uint8)


def exhaust_a_gpu():
    raise MridError("The model is damaged.") from torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB")


@pytest.mark.parametrize("exhaust", [exhaust_the_cpu, exhaust_a_gpu])
@pytest.mark.parametrize(
    ("stage", "advice"),
    [
        ("stage2", "set runtime.activation_checkpointing to true, or raise train.accumulation from 1 to 2."),
        ("train_encoder", "lower findings.batch_size from 8."),
        ("generate", "lower generate.batch_size from 32."),
    ],
)
def test_running_out_of_memory_names_the_setting(exhaust, stage, advice):
    with pytest.raises(SystemExit) as ended, exit_on_error(), advising_on_memory(STAGES[stage], preset_params("smoke")):
        exhaust()
    message = ended.value.code
    assert message.startswith(f"Error: {stage} ran out of") and advice in message and "\n" not in message
    assert ("LLM server" in message) == (exhaust is exhaust_a_gpu)


def test_a_rehearsal_that_the_system_kills_gets_the_same_advice_and_leaves_nothing(tmp_path, monkeypatch):
    def killed(*_, **__):
        write_text(tmp_path / ".mrid/check" / rehearsal.CURRENT_STAGE, "train_encoder")
        return SimpleNamespace(returncode=-9)

    monkeypatch.setattr(rehearsal, "write_sample", lambda *_: SAMPLE)
    monkeypatch.setattr(rehearsal.subprocess, "run", killed)
    with pytest.raises(MridError, match=r"ended train_encoder with SIGKILL.*lower findings\.batch_size"):
        rehearsal.rehearse(preset_params("smoke"), Workspace(tmp_path), None, 0)
    assert not (tmp_path / ".mrid/check").exists()


def test_any_other_command_gives_one_line_for_it_too():
    with pytest.raises(SystemExit, match=r"^Error: Ran out of GPU memory\."), exit_on_error():
        exhaust_a_gpu()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (None, r"^Card has 2\.0 GB free of 24\.0 GB; Card has 2\.0 GB free of 24\.0 GB; training in"),
        ("CUDA error: no kernel image is available", r"^GPU 1 cannot compute \(CUDA error: no kernel image"),
        ("CUDA error: out of memory", "^GPU 1 has no memory free.*LLM server"),
    ],
)
def test_a_kernel_is_run_on_each_gpu(monkeypatch, fault, message):
    def ones(*shape, device):
        if fault and device.index == 1:
            raise RuntimeError(fault)
        return torch.zeros(shape)

    monkeypatch.setattr("mrid.devices.choose_device", lambda *_: torch.device("cuda"))
    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (2e9, 24e9))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Card")
    try:
        said = Checks(
            preset_params("smoke", {"runtime.processes": 2, "train.precision": "bf16"}), Workspace(Path())
        ).device()
    except MridError as error:
        said = str(error)
    assert re.search(message, said)


@pytest.mark.parametrize(
    ("changes", "has_output", "is_asked"),
    [({}, True, False), ({}, False, True), ({"reversal.model": "other"}, True, True), ({"data.path": "a"}, True, True)],
)
def test_the_llm_is_asked_only_if_reverse_has_yet_to_run(tmp_path, monkeypatch, changes, has_output, is_asked):
    monkeypatch.setattr("mrid.reversal.llm.check_endpoint", lambda _: "asked")
    write_text(
        tmp_path / Workspace.lock,
        "stages: {phantom: {params: {params.yaml: {data.path: phantom}}},"
        " reverse: {params: {params.yaml: {reversal.backend: llm, reversal.model: ours}}}}",
    )
    if has_output:
        write_text(tmp_path / Workspace.reversed, "")
    params = preset_params("smoke", {"reversal.backend": "llm", "reversal.model": "ours"} | changes)
    assert (Checks(params, Workspace(tmp_path)).llm() == "asked") == is_asked


def progression_check(folder, rows):
    checks = Checks(quick_params(write_cohort(folder / "films", rows)), Workspace(folder))
    data, progression = run_checks(checks.all()[:2])
    assert data.ok and progression.ok and progression.subject == "progression"
    return progression.message


def test_the_check_counts_the_progression_labels_that_the_pipeline_will_score(tmp_path):
    rows = cohort_rows("p", ["edema"]).query("split == 'val' or patient_id == 'p0'")
    rows.loc[rows["study_id"] == "p10v1", "report"] += " New pneumothorax."
    assert progression_check(tmp_path, rows).splitlines() == [
        "It can be scored: the val split has 9 labels of 4 patients.",
        "Not for pneumothorax: none of its 1 labels is improving or stable.",
        "With fewer than 10 patients, the run cannot tell it from guessing.",
    ]
    stages = ["source", "parse_reports", "pack_images", "build_pairs", "build_labels"]
    run_project(tmp_path / "project", tmp_path / "films/manifest.csv", stages)
    assert (pd.read_parquet(Workspace(tmp_path / "project").labels)["split"] == "val").sum() == 9


@pytest.mark.parametrize(
    ("columns", "said"),
    [
        ({}, "Warning: it will not be scored, as the val split has 2 labels of 1 patient.\n"),
        ({"day_offset": ""}, "Warning: it will not be scored, as the val split has 0 labels of 0 patients.\n"),
        ({"report": "Sin hallazgos en el torax."}, "Warning: it will not be scored, as most of the reports are not in"),
        ({"report": "", "findings": "edema"}, "It will not be scored: labels of findings show only what came or went."),
    ],
    ids=["too small", "no priors", "another language", "labels"],
)
def test_a_cohort_that_cannot_score_progression_is_told_so_and_still_passes(tmp_path, columns, said):
    rows = cohort_rows("p", ["edema"]).query("patient_id in ('p0', 'p10')")
    assert progression_check(tmp_path, rows.assign(**columns)).startswith(said)
