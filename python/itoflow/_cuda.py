"""Finds the compilers that pip installs, which are not on the system's library path."""

import contextlib
import ctypes
import functools
import importlib.util
import sys
from pathlib import Path

# Where NVIDIA's wheels for CUDA 12 and 13 keep them. A compiler asks for its builtins by name, so those come first.
LINUX_FILES = (
    "cuda_nvrtc/lib/libnvrtc-builtins.so.12.*",
    "cuda_nvrtc/lib/libnvrtc.so.12",
    "cu13/lib/libnvrtc-builtins.so.13.*",
    "cu13/lib/libnvrtc.so.13",
)
WINDOWS_FILES = (
    "cuda_nvrtc/bin/nvrtc-builtins64_12?.dll",
    "cuda_nvrtc/bin/nvrtc64_120_0.dll",
    "cu13/bin/*/nvrtc-builtins64_13?.dll",
    "cu13/bin/*/nvrtc64_130_0.dll",
)


def installed_libraries() -> list[Path]:
    """The files of each NVRTC among Python's packages, in the order to load them."""
    package = importlib.util.find_spec("nvidia")
    if package is None:
        return []
    libraries: list[Path] = []
    for folder in package.submodule_search_locations or ():
        for pattern in WINDOWS_FILES if sys.platform == "win32" else LINUX_FILES:
            libraries.extend(Path(folder).glob(pattern))
    return libraries


@functools.cache
def load_nvrtc() -> None:
    """Loads them all, so that the core finds the one that suits the driver by its name alone."""
    for library in installed_libraries():
        # A broken one must not stop a run that does not need it. If none will do, the core says so.
        with contextlib.suppress(OSError):
            ctypes.CDLL(str(library))
