"""Choosing a device and a precision, and moving batches."""

import time
import warnings
from collections.abc import Callable
from string import ascii_lowercase
from typing import TypeVar

import torch

from mrid.console import say
from mrid.errors import MridError

Nested = TypeVar("Nested")
Result = TypeVar("Result")

NO_GPU = "PyTorch finds no GPU on this machine."
NO_CUDA_BUILD = "this PyTorch was built without CUDA, and can use no GPU. Install a CUDA build."
NEWEST_IN_CU126 = (9, 0)  # the H100's compute capability


def choose_device(name: str = "auto", processes: int = 1) -> torch.device:
    """`cuda` needs a GPU that works. `auto` takes the CPU otherwise, and says so if the machine has a GPU."""
    if name == "cpu":
        return torch.device("cpu")
    if problem := gpu_problem():
        if name == "cuda":
            raise MridError(
                f"The device is set to cuda, but {problem} "
                "To run on the CPU, set runtime.device to cpu, or give a command --device cpu."
            )
        if problem not in (NO_CUDA_BUILD, NO_GPU):
            say(f"Running on the CPU, because {problem}")
        return torch.device("cpu")
    if processes > (count := torch.cuda.device_count()):
        raise MridError(f"runtime.processes is {processes}, but there are {count} GPUs. Lower it.")
    # Otherwise fp32 convolutions, such as the image encoder's first layer, keep only 10 bits.
    torch.backends.cudnn.allow_tf32 = False
    # cuDNN's attention, the first choice on an H100 or a B200, plans anew for each shape, and ours keep changing.
    torch.backends.cuda.enable_cudnn_sdp(False)
    return torch.device("cuda")


def gpu_problem() -> str | None:
    """Why PyTorch cannot compute on this machine's GPUs, with the fix. Finding out takes no memory on any of them."""
    with warnings.catch_warnings(action="ignore"):  # PyTorch's longer words for the same
        return _card_without_kernels() if torch.cuda.is_available() else _why_unavailable()


def _why_unavailable() -> str:
    if not torch.backends.cuda.is_built():
        return NO_CUDA_BUILD
    try:
        torch.cuda.init()  # `is_available` warns of the cause only once in a process, and this raises it every time.
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        if "too old" in cause:
            return f"the NVIDIA driver is too old for CUDA {torch.version.cuda}. Update it, or {_install('cu126')}"
        if "no NVIDIA driver" not in cause and "GPUs are available" not in cause:
            return f"CUDA does not start ({cause}). See whether `nvidia-smi` works."
    return NO_GPU


def _card_without_kernels() -> str | None:
    if not (torch.version.cuda and (built := torch.cuda.get_arch_list())):  # AMD's builds name their kernels otherwise.
        return None
    for index in range(torch.cuda.device_count()):
        capability, card = torch.cuda.get_device_capability(index), torch.cuda.get_device_name(index)
        if not any(_runs_on(kernels, capability) for kernels in built):
            fix = _install("cu126" if capability <= NEWEST_IN_CU126 else "cu130")
            return f"this PyTorch has no kernels for the {card}. Hide that card with CUDA_VISIBLE_DEVICES, or {fix}"
    return None


def _runs_on(kernels: str, capability: tuple[int, int]) -> bool:
    """`sm_80` runs on 8.0 to 8.9. The driver compiles `compute_80` for any later card too."""
    kind, _, version = kernels.partition("_")
    built_for = divmod(int(version.rstrip(ascii_lowercase)), 10)
    return built_for <= capability and (kind == "compute" or built_for[0] == capability[0])


def _install(build: str) -> str:
    release = torch.__version__.partition("+")[0]
    command = f"pip install torch=={release}+{build} --index-url https://download.pytorch.org/whl/{build}"
    return f"install the {build} build: `{command}`."


def choose_dtype(precision: str, device: torch.device) -> torch.dtype:
    """`auto` is bf16 only where the hardware computes in it: emulation is slower than fp32."""
    if precision != "auto":
        return torch.bfloat16 if precision == "bf16" else torch.float32
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def frozen_dtype(precision: str, device: torch.device) -> torch.dtype:
    """For the frozen image encoder. `auto` is never bf16, in which a deep ResNet's features are a sixth off."""
    if precision != "auto":
        return choose_dtype(precision, device)
    return torch.float16 if device.type == "cuda" else torch.float32


def to_device(value: Nested, device: torch.device) -> Nested:
    """Move the host's tensors, also those in nested named tuples and dictionaries, without waiting for the copy."""
    if device.type == "cpu":
        return value
    from accelerate.utils import send_to_device

    return send_to_device(value, device, non_blocking=True)


def autocast(device: torch.device, enabled: bool) -> torch.autocast:
    """Compute in bf16 or, when not `enabled`, in the tensors' own types even inside an outer autocast."""
    return torch.autocast("cuda" if device.type == "cuda" else "cpu", torch.bfloat16, enabled)


def timed(work: Callable[[], Result], device: torch.device) -> tuple[Result, float]:
    """Its result, and its seconds until the device too has finished."""
    started = time.perf_counter()
    result = work()
    if device.type == "cuda":
        torch.cuda.synchronize()
    return result, time.perf_counter() - started
