"""Choosing a device and a precision, and moving batches."""

from typing import TypeVar

import torch
from accelerate.utils import send_to_device

from mrid.errors import MridError

Nested = TypeVar("Nested")


def choose_device(name: str = "auto", processes: int = 1) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise MridError("The device is set to cuda, but PyTorch finds no GPU. Use auto, or install a CUDA build.")
    if name == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    if processes > (count := torch.cuda.device_count()):
        raise MridError(f"runtime.processes is {processes}, but there are {count} GPUs. Lower it.")
    # Otherwise fp32 convolutions, such as the image encoder's first layer, keep only 10 bits.
    torch.backends.cudnn.allow_tf32 = False
    return torch.device("cuda")


def choose_dtype(precision: str, device: torch.device) -> torch.dtype:
    """`auto` is bf16 only where the hardware computes in it: emulation is slower than fp32."""
    if precision != "auto":
        return torch.bfloat16 if precision == "bf16" else torch.float32
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def to_device(value: Nested, device: torch.device) -> Nested:
    """Move a tensor, or the tensors in nested named tuples and dictionaries, without waiting for the copy."""
    return send_to_device(value, device, non_blocking=True)


def autocast(device: torch.device, enabled: bool) -> torch.autocast:
    """Compute in bf16 or, when not `enabled`, in the tensors' own types even inside an outer autocast."""
    return torch.autocast("cuda" if device.type == "cuda" else "cpu", torch.bfloat16, enabled)
