"""Our side of each workload. Its size is in `peers.SIZES`."""

from typing import NamedTuple

import peers

MLP = "target/bench-mlp.safetensors"
ONNX = "target/bench-mlp.onnx"


class Spread(NamedTuple):
    """A parameter that runs evenly over the paths."""

    name: str
    low: int
    high: int

    def text(self, paths: int) -> str:
        return f"{self.name}={self.low}:{self.high}:{paths}"


class Workload(NamedTuple):
    model: str
    method: str
    target: float
    tolerance: float  # on the mean, between contenders with different random numbers
    spread: Spread | None = None
    command: str = ""  # what users type for it, if that is not `run`


WORKLOADS = {
    "ou": Workload("bench/workloads/ou.sde", "euler", 4, 0.03),
    "heston": Workload("examples/heston.sde", "euler", 3, 0.45),
    "langevin": Workload(
        "bench/workloads/langevin.sde",
        "euler",
        6,
        0.08,
        command="langevin bench/workloads/five.json --sigma 0.6 --start-sd 4",
    ),
    "teacher": Workload("bench/workloads/teacher.sde", "heun", 4, 0.02, command="sample"),
    "mlp": Workload("", "heun", 1, 0.02, command=f"sample --model {MLP}"),
    "lorenz": Workload("examples/lorenz.sde", "rk4", 1, 1e-4, Spread("rho", 0, 21)),
}


def command_words(name: str, dtype: str, paths: int) -> list[object]:
    work = WORKLOADS[name]
    _, steps, end = peers.SIZES[name]
    size = ["--spread", work.spread.text(paths)] if work.spread else ["--paths", str(paths)]
    span = [] if work.command.startswith("sample") else ["--to", end]
    flags = [*span, "--steps", steps, "--method", work.method, "--dtype", dtype, *size]
    return [*(work.command.split() or ["run", work.model]), *flags]
