"""The device on which this process runs its networks, and the precision in which they compute there."""

import threading
from functools import cache

import torch

from idiograph.utils.errors import IdiographError

_choosing = threading.Lock()


def device() -> torch.device:
    """Return the GPU that is current at the first call, or else the CPU.

    CUDA's current device is per thread, and a new thread's is the first. So the choice is made once, and
    names its index.
    """
    with _choosing:
        return _chosen()


def device_name() -> str:
    chosen = device()
    return f"{chosen} ({torch.cuda.get_device_name(chosen)})" if chosen.type == "cuda" else "the CPU"


def gpu_count() -> int:
    """Unlike `device`, it takes no memory on any GPU."""
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


@cache
def _chosen() -> torch.device:
    if not gpu_count():
        return torch.device("cpu")
    try:
        gpu = torch.device("cuda", torch.cuda.current_device())
        # Torch loads its CUDA linear algebra at the first use, which fails if two threads get there at once:
        # https://github.com/pytorch/pytorch/issues/90613
        torch.linalg.eigh(torch.eye(2, device=gpu))
    except RuntimeError as error:
        raise IdiographError(
            f"the GPU can't be used: {error}\nTo use the CPU, set CUDA_VISIBLE_DEVICES to nothing."
        ) from None
    return gpu


def cpu_has_bfloat16() -> bool:
    return torch.cpu._is_avx512_bf16_supported()


def mixed_precision() -> torch.autocast:
    """Use bfloat16 where the hardware has it, which doubles the speed. Emulated, it is far slower."""
    if device().type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = cpu_has_bfloat16()
    return torch.autocast(device().type, torch.bfloat16, enabled=native)
