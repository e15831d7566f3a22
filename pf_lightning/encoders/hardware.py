"""Which device and number format the encoder runs in."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ContextDecorator, contextmanager
from typing import Any, Literal

import torch

from pf_lightning.core.errors import InputError, first_line
from pf_lightning.files.terminal import note_once

Precision = Literal["auto", "bf16", "fp32", "int8"]
_DTYPES: dict[Precision, torch.dtype] = {"bf16": torch.bfloat16, "fp32": torch.float32, "int8": torch.int8}
CPU = torch.device("cpu")


def choose_device(wanted: str | torch.device | None = None, gpu: int | None = None) -> torch.device:
    """The device for every command. By default that is a CUDA GPU that works, else the CPU.

    Args:
        wanted: `auto`, `cpu`, `gpu`, `cuda`, `cuda:N` or `mps`. One that cannot be used is refused.
        gpu: Which GPU is meant where `wanted` does not say.
    """
    name, cuda = str(wanted or "auto"), "cuda" if gpu is None else f"cuda:{gpu}"
    if name == "auto":
        # With an old driver, torch warns and counts no GPU.
        with warnings.catch_warnings(record=True) as complaints:
            warnings.simplefilter("always")
            present = torch.cuda.is_available() or torch.cuda.device_count() or complaints
        if present and (fault := _fault(cuda)):
            note_once(f"the GPU cannot be used ({fault}), so this runs on the CPU")
            return CPU
        return _numbered(cuda) if present else CPU
    if name == "gpu" and torch.backends.mps.is_available():
        name = "mps"
    name = cuda if name in ("gpu", "cuda") else name
    if name.partition(":")[0] not in ("cpu", "cuda", "mps"):
        raise InputError(f"there is no device {name!r}: choose auto, cpu, gpu, cuda:N or mps")
    if fault := _fault(name):
        raise InputError(f"the device {wanted} cannot be used ({fault}): choose cpu")
    return _numbered(name)


def compute_dtype(precision: Precision, device: torch.device, suits_int8: bool = False) -> torch.dtype:
    """With `auto`, bf16 only where it is native: emulated, it is slower than fp32."""
    int8 = suits_int8 and has_onednn_kernels(device, torch.int8)
    if precision == "auto":
        precision = "bf16" if _has_native_bf16(device) else "int8" if int8 else "fp32"
    if precision == "int8" and not int8:
        raise InputError("the precision int8 is only for the default SigLIP 2, on an x86 CPU with AVX2: choose auto")
    return _DTYPES[precision]


def precision_name(dtype: torch.dtype) -> Precision:
    return next(name for name, own in _DTYPES.items() if own == dtype)


def floats_beside(dtype: torch.dtype) -> torch.dtype:
    """What is computed in where int8 cannot be: in training, and in any layer that is not linear."""
    return dtype if dtype.is_floating_point else torch.float32


def has_onednn_kernels(device: torch.device, dtype: torch.dtype) -> bool:
    on_x86 = device.type == "cpu" and torch.backends.mkldnn.is_available() and torch.cpu._is_avx2_supported()
    return on_x86 and (dtype != torch.bfloat16 or _has_native_bf16(device))


def chunk_size(device: torch.device) -> int:
    """Photos a forward pass: on a CPU, few enough that the activations stay in its cache."""
    return 64 if device.type == "cuda" else 16


def frozen_batch_size(device: torch.device, side: int) -> int:
    """The same where nothing trains. A CPU's core then takes one photo of the usual size, or several small ones."""
    return min(chunk_size(device), max(1, (224 // side) ** 2)) if device.type == "cpu" else chunk_size(device)


class _WithoutTF32(ContextDecorator):
    """From Ampere on, torch rounds fp32 convolutions to TF32. The switch is global, so the last user resets it."""

    _lock, _users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._changed = list(_tf32_switches_on())
                for owner, name, _, off in self._changed:
                    setattr(owner, name, off)
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            for owner, name, on, _ in () if self._users else self._changed:
                setattr(owner, name, on)


def _tf32_switches_on() -> Iterator[tuple[object, str, object, object]]:
    """Torch has two sets of switches, and refuses to read the older once the host application has used the newer."""
    backends: Any = torch.backends
    for older, newer in ((backends.cudnn, backends.cudnn.conv), (backends.cuda.matmul, backends.cuda.matmul)):
        try:
            if older.allow_tf32:
                yield older, "allow_tf32", True, False
        except RuntimeError:
            yield newer, "fp32_precision", newer.fp32_precision, "ieee"


without_tf32 = _WithoutTF32()


@contextmanager
def autocast(device: torch.device, dtype: torch.dtype) -> Iterator[None]:
    with without_tf32, torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
        yield


def _fault(device: str) -> str | None:
    """Torch can list a GPU that it has no kernels for, so one is run."""
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device=device).add_(1).item()
    except (RuntimeError, AssertionError) as error:
        return first_line(error).partition(". ")[0]
    return None


def _numbered(name: str) -> torch.device:
    return torch.device("cuda", torch.cuda.current_device()) if name == "cuda" else torch.device(name)


def _has_native_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    # Torch can be held to older instructions, with ATEN_CPU_CAPABILITY.
    return device.type == "cpu" and native and torch.backends.cpu.get_cpu_capability() == "AVX512"
