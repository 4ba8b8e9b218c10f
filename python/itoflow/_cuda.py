"""Finds the compiler that the `cuda` extra installs, which is not on the system's library path."""

import ctypes
import functools
import importlib.util
from pathlib import Path


@functools.cache
def load_nvrtc() -> None:
    package = importlib.util.find_spec("nvidia")
    for folder in package.submodule_search_locations or () if package else ():
        for library in sorted(Path(folder).glob("cu13/lib/libnvrtc*.so.*")):
            ctypes.CDLL(str(library))
