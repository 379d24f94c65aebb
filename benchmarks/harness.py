"""What the model's benchmarks share: the paper's sizes, real reports, and fair timing."""

import platform
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import torch

from benchmarks.projects import REAL_DATA
from mrid.console import say
from mrid.devices import choose_device
from mrid.model.config import NetworkConfig
from mrid.params.schema import DataParams
from mrid.seeds import random_for
from mrid.sources.openi import find_openi_reports, read_openi
from mrid.sources.reports import parse_reports

BERT = "google-bert/bert-base-uncased"
DEVICE = choose_device()
IMAGE_TOKENS = 197
# On a GPU a round is short, and the first ones load kernels and claim memory.
WARM_UPS, REPEATS = (2, 5) if DEVICE.type == "cuda" else (0, 1)
PAPER_SIZES = NetworkConfig(
    image_width=768,
    image_grid=14,
    width=768,
    heads=12,
    feed_forward_width=3072,
    projection_width=256,
    dual_encoder="asymmetric",
    dual_layers=3,
    dual_self_attention=True,
    text_layers=12,
    text_pre_norm=False,
    cross_attention_pre_norm=False,  # as the peer has it, so that both can hold the same weights
    vocabulary_size=30_522,
    positions=512,
    max_tokens=256,
    norm_epsilon=1e-12,
    dropout=0.1,
)


def alternate(contenders: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Each contender's median seconds, taking turns so that a slow spell of the machine falls on all."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(WARM_UPS + rounds * REPEATS):
        for name, work in contenders.items():
            started = time.perf_counter()
            work()
            if DEVICE.type == "cuda":
                torch.cuda.synchronize()
            seconds[name].append(time.perf_counter() - started)
    return {name: statistics.median(values[WARM_UPS:]) for name, values in seconds.items()}


def openi_reports() -> list[str]:
    """In a seeded random order; none, with a message, if Open-i is not at hand."""
    folder = REAL_DATA / "openi"
    if not (folder.is_dir() and find_openi_reports(folder)):
        say("Skipped: this needs Open-i. Set MRID_SHARED to a folder that holds data/openi.")
        return []
    texts = parse_reports(read_openi(folder, DataParams()).reports)["text"].dropna().tolist()
    return [texts[index] for index in random_for("benchmark").permutation(len(texts))]


def peak_gigabytes() -> float:
    """This process's, on its device. Linux's getrusage would count the memory of the process that started it."""
    if DEVICE.type == "cuda":
        return torch.cuda.max_memory_reserved() / 1e9
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e9


def hardware() -> str:
    if DEVICE.type == "cuda":
        return torch.cuda.get_device_name()
    about = Path("/proc/cpuinfo")
    name = about.read_text().partition("model name")[2].splitlines()[:1] if about.exists() else []
    return f"{name[0].strip(': 	') if name else platform.machine()} ({torch.backends.cpu.get_cpu_capability()})"
