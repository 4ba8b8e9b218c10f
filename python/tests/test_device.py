import ctypes
import os
import subprocess
import sys
import types

import pytest

import itoflow
from itoflow import _cuda

OU = "dx = -x*dt + dW; start x = 1"


def test_an_unknown_device_is_refused():
    with pytest.raises(ValueError, match="use cpu or cuda"):
        itoflow.solve(OU, 1, steps=2, device="tpu")


@pytest.mark.parametrize(
    "words",
    [
        ["-m", "itoflow", "run", OU, "--to", "1", "--device", "cuda"],
        ["-c", f"import itoflow; print(itoflow.solve({OU!r}, 1, device='cuda'))"],
    ],
)
def test_a_missing_gpu_is_an_error_and_never_a_run_on_the_cpu(words):
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([sys.executable, *words], env=hidden, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert "was found" in done.stderr and "help:" in done.stderr


# The libraries in NVIDIA's wheels. The `alt` builds must be left alone.
WHEELS = {
    "linux": [
        "cuda_nvrtc/lib/libnvrtc-builtins.so.12.9",
        "cuda_nvrtc/lib/libnvrtc-builtins.alt.so.12.9",
        "cuda_nvrtc/lib/libnvrtc.so.12",
        "cuda_nvrtc/lib/libnvrtc.alt.so.12",
        "cu13/lib/libnvrtc-builtins.so.13.2",
        "cu13/lib/libnvrtc.so.13",
    ],
    "win32": [
        "cuda_nvrtc/bin/nvrtc-builtins64_129.dll",
        "cuda_nvrtc/bin/nvrtc64_120_0.dll",
        "cuda_nvrtc/bin/nvrtc64_120_0.alt.dll",
        "cu13/bin/x86_64/nvrtc-builtins64_135.dll",
        "cu13/bin/x86_64/nvrtc64_130_0.dll",
    ],
}


@pytest.mark.parametrize("platform", WHEELS)
def test_both_versions_of_nvrtc_are_found_in_their_wheels(platform, tmp_path, monkeypatch):
    files = [tmp_path / name for name in WHEELS[platform]]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    package = types.SimpleNamespace(submodule_search_locations=[str(tmp_path)])
    monkeypatch.setattr(_cuda.importlib.util, "find_spec", lambda _: package)
    monkeypatch.setattr(_cuda, "sys", types.SimpleNamespace(platform=platform))
    assert _cuda.installed_libraries() == [file for file in files if ".alt." not in file.name]


def test_an_installed_nvrtc_can_then_be_opened_by_name():
    names = [library.name for library in _cuda.installed_libraries()]
    if not names:
        pytest.skip("pip has installed no NVRTC")
    _cuda.load_nvrtc()
    compilers = [ctypes.CDLL(name) for name in names if "builtins" not in name]
    assert compilers and all(hasattr(compiler, "nvrtcGetCUBIN") for compiler in compilers)
