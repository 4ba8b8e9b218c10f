import os
import subprocess
import sys

import pytest

import itoflow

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
