"""Training, sampling and auditing flows."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._arrays import is_module, library, to_numpy
from ._diffusion import Schedule
from ._display import FileName, Finding, Record, records
from ._options import add_start, count, floats, run_options
from ._solution import Solution
from ._solve import run
from ._targets import TargetLike, as_target


class Flow:
    """A trained network: a .safetensors file from `train`, or an .onnx file. Calling it gives the velocity."""

    def __init__(self, source: FileName | bytes) -> None:
        self._source = source
        self._native = _native.Flow.from_bytes(source) if isinstance(source, bytes) else _native.Flow.read(source)

    def __reduce__(self) -> tuple[Any, ...]:
        return Flow, (self._source,)

    def __call__(self, t: float, x: ArrayLike) -> np.ndarray:
        return self._native.velocity(t, floats(x, "x"))

    @property
    def training(self) -> Record | None:
        """The settings and the losses."""
        return records(self._native.training())

    def save(self, path: FileName) -> None:
        """Writes the .safetensors file of a flow from `train`."""
        if not isinstance(self._source, bytes):
            raise ValueError(f"this flow is already the file {self._source}\nhelp: copy that")
        _native.Document.write(path, self._source)

    def __repr__(self) -> str:
        return f"Flow(dimension={len(self._native.frame()[0])}, training={self.training})"


FlowLike = Flow | FileName | Callable[..., Any]


def _bridge() -> _native.Path:
    return _native.Path(Schedule.straight()._json, "velocity")


def _default_like(function: Any) -> Any:
    """A module takes tensors like its parameters, and any other function takes NumPy's float64."""
    if not is_module(function):
        return np.zeros(0)
    return next(function.parameters(), sys.modules["torch"].zeros(0))


def _wrap(function: Callable[..., Any], dimension: int, like: Any) -> _native.Flow:
    """`like` is an array or tensor of the kind that the function takes."""
    if like is None:
        like = _default_like(function)
    arrays = library(like, function)

    def velocity(times: np.ndarray, x: np.ndarray) -> np.ndarray:
        t = float(times[0]) if len(times) == 1 else times[:, None]
        with arrays.working():
            return to_numpy(arrays.drift(t, arrays.array(x)))

    return _native.Flow.of_callable(velocity, dimension, like.dtype.itemsize < 8, _bridge())


def _as_flow(model: FlowLike | None) -> Flow | Callable[..., Any] | None:
    return Flow(model) if isinstance(model, str | os.PathLike) else model


def train(
    target: TargetLike = "four-clusters",
    *,
    width: int | None = None,
    depth: int | None = None,
    steps: float | None = None,
    batch: int | None = None,
    rate: float | None = None,
    held_out: float | None = None,
    seed: int = 0,
    out: FileName | None = None,
) -> Flow:
    """Train an MLP by flow matching, on a mixture or on samples. The defaults are those of `itoflow train --help`."""
    counts = {"width": width, "depth": depth, "steps": steps, "batch": batch, "seed": seed}
    settings: dict[str, float] = {name: count(value, name) for name, value in counts.items() if value is not None}
    fractions = {"rate": rate, "held_out": held_out}
    settings |= {name: float(value) for name, value in fractions.items() if value is not None}
    data = as_target(target)
    flow = Flow(_native.train(data._native, data.name, json.dumps(settings)))
    if out is not None:
        flow.save(out)
    return flow


def sample(
    model: Flow | FileName | None = None,
    samples: float | None = None,
    *,
    target: TargetLike = "four-clusters",
    start: ArrayLike | None = None,
    allow_failures: bool = False,
    **others: Any,
) -> Solution:
    """Draw from a trained flow or, with no model, from a mixture's exact one. The samples are the result's `final`.

    `start` is the standard normal noise, and the other arguments are those of `solve`. For the diffusion samplers,
    see `Denoiser`.
    """
    flow = _as_flow(model)
    if flow is not None and not isinstance(flow, Flow):
        raise TypeError(
            "this is not a trained flow\nhelp: sample a callable with solve(model, 1, start=noise, opaque=True)"
        )
    native = _native.Flow.teacher(as_target(target)._native, _bridge()) if flow is None else flow._native
    found = run_options({"paths": samples, **others})
    if start is not None:
        shift, scale = native.frame()
        add_start(found, start, len(shift))
        if found["start"].shape[1] == len(shift):
            found["start"] = (found["start"] * scale + shift).astype(found["start"].dtype)
    return run(native, found, allow_failures)


def audit(
    model: FlowLike | None = None,
    target: TargetLike | None = None,
    *,
    methods: Sequence[str] | None = None,
    steps: Sequence[int] | None = None,
    seeds: Sequence[int] | None = None,
    samples: float | None = None,
    like: Any = None,
    keep_samples: bool = False,
) -> Finding:
    """Split a flow sampler's error into solver error, learning error and sampling noise.

    model: a `Flow`, its file, or a batched velocity `f(t, x)` from N(0, I) at t = 0. With none, only the exact teacher
        is audited. A torch module gets tensors like its parameters, and any other callable gets arrays like `like`
        (by default float64 NumPy).
    target: by default what the model was trained on, or "four-clusters".
    keep_samples: adds `arrays`, with the shared noise and all samples by name.
    """
    flow = _as_flow(model)
    recorded = flow.training.target if isinstance(flow, Flow) and flow.training else "four-clusters"
    if target is None and recorded.endswith(" from Python"):
        raise ValueError(f"the model was trained on {recorded}\nhelp: pass that as the target")
    data = as_target(recorded if target is None else target)
    if isinstance(flow, Flow):
        native: _native.Flow | None = flow._native
    else:
        native = None if flow is None else _wrap(flow, len(data.names), like)

    settings: dict[str, Any] = {}
    if methods is not None:
        settings["methods"] = [methods] if isinstance(methods, str) else list(methods)
    if steps is not None:
        settings["steps"] = [count(each, "steps") for each in steps]
    if seeds is not None:
        settings["seeds"] = [count(each, "seeds") for each in seeds]
    if samples is not None:
        settings["samples"] = count(samples, "samples")

    document, arrays = _native.audit(data._native, native, json.dumps(settings), keep_samples)
    finding = Finding(document)
    if keep_samples:
        finding["arrays"] = dict(arrays)
    return finding
