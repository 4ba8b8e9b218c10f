"""Diffusion models: sampling, the audit of samplers, and tuning one."""

import functools
import json
import math
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from . import _diffusers, _native
from ._arrays import Array, NumPy, as_floats, checked, has_values, is_tensor, library, to_numpy
from ._display import FileName, Finding, records
from ._options import count, floats
from ._targets import TargetLike, as_target

Grid = str | ArrayLike
# A U-Net's activations take about so many times the room of its input.
_ACTIVATIONS = 2000


class Schedule:
    """How noise grows: x = α(t) data + σ(t) noise. Each schedule has its own time, in which its network is called."""

    # What a scheduler says beyond α and σ. The defaults are here so that pickles without them still open.
    _predicts = "noise"
    _ends = "{}"

    def __init__(self, kind: str, **numbers: Any) -> None:
        self._json = json.dumps({"kind": kind, **numbers})
        _native.Path(self._json, "data")

    @classmethod
    def straight(cls) -> "Schedule":
        """α = t and σ = 1 − t."""
        return cls("straight")

    @classmethod
    def linear(cls, beta_min: float = 0.1, beta_max: float = 20.0) -> "Schedule":
        """Variance preserving, from data at t = 0 to noise at t = 1."""
        return cls("linear", beta_min=beta_min, beta_max=beta_max)

    @classmethod
    def cosine(cls) -> "Schedule":
        """Variance preserving, from data at t = 0 to noise at t = 1."""
        return cls("cosine")

    @classmethod
    def exploding(cls, sigma_min: float = 0.002, sigma_max: float = 80.0) -> "Schedule":
        """α = 1, and the time is σ."""
        return cls("exploding", sigma_min=sigma_min, sigma_max=sigma_max)

    @classmethod
    def from_diffusers(cls, scheduler: Any) -> "Schedule":
        """The schedule of a diffusers scheduler, with what its network predicts and how its samples start and end.

        The network is called as a pipeline calls its model: on the scaled input, and at a time like those of
        `scheduler.timesteps`. A scheduler that cannot be followed is refused by name.
        """
        reading = _diffusers.read(scheduler)
        schedule = cls(**reading.schedule)
        schedule._predicts = reading.predicts
        schedule._ends = json.dumps(reading.ends)
        return schedule

    def _is_table(self) -> bool:
        return json.loads(self._json)["kind"] == "table"

    def __call__(self, t: float) -> tuple[float, float]:
        """α and σ."""
        return _native.Path(self._json, "data").level(t)

    def __repr__(self) -> str:
        return f"Schedule({json.loads(self._json)['kind']})"


class Tuned:
    """A sampler from `Denoiser.tune`. `error` and `best_stock_error` are on noise that it was not fitted to."""

    def __init__(self, text: str) -> None:
        self.best_stock = _native.check_tuned(text)
        self._text = text
        found = records(text.lstrip("\ufeff"))
        self.error: float = found.error
        self.best_stock_error: float = found.best_stock_error
        self.is_stock = "nfe" in found.sampler
        self.nfe: int = found.sampler.nfe if self.is_stock else len(found.sampler.times)

    @classmethod
    def load(cls, path: FileName) -> "Tuned":
        """Reads a file that `save` wrote."""
        return cls(_native.Model.read_text(path))

    def save(self, path: FileName) -> None:
        """As JSON."""
        _native.Document.write(path, self._text.encode())

    def __repr__(self) -> str:
        rival = "nothing fitted did better" if self.is_stock else f"against {self.best_stock_error:.3g}"
        return f"Tuned({self.nfe} calls, held-out error {self.error:.3g}; {rival} for {self.best_stock})"


def _grid(grid: Grid) -> str:
    return grid if isinstance(grid, str) else ",".join(map(repr, floats(grid, "grid").ravel().tolist()))


def _announce(fewest: int, most: int) -> None:
    calls = f"{fewest:,}" if fewest == most else f"from {fewest:,} to {most:,}"
    print(f"itoflow: this takes {calls} network calls, counted sample by sample", file=sys.stderr, flush=True)


def _samples(values: Any) -> Array:
    samples = as_floats(values)
    if samples.ndim < 2 or 0 in samples.shape:
        raise ValueError(
            f"the noise has shape {tuple(samples.shape)}\nhelp: give one sample for each entry of the first axis"
        )
    return samples


def _sample_size(samples: Array) -> int:
    return math.prod(samples.shape[1:])


def _widened(samples: Array) -> Array:
    """In at least single precision. Only a tensor can have less."""
    return samples.float() if samples.dtype.itemsize < 4 else samples


def _rows(samples: Array) -> np.ndarray:
    return to_numpy(samples).reshape(len(samples), -1)


class Denoiser:
    """A network `f(x, t)` on a schedule, where `t` has one value for each sample.

    predicts: "noise", "data", "v", "score", "velocity", "flow" or "edm". By default it is what the scheduler of
        `Schedule.from_diffusers` says, and otherwise "noise".
    memory: the bytes that one call may take. Samples are batched to fit, at 2,000 times a sample's size each.
    """

    def __init__(
        self,
        network: Callable[[Array, Array], Array],
        schedule: Schedule,
        predicts: str | None = None,
        *,
        memory: float = 2**30,
    ) -> None:
        # EDM's schedulers mean something else by "epsilon", and a program may pass on what their config says.
        if predicts is None or (predicts, schedule._predicts) == ("epsilon", "edm"):
            predicts = schedule._predicts
        self.network = network
        self.schedule = schedule
        self.predicts = predicts
        self.memory = memory
        self._path = _native.Path(schedule._json, predicts, schedule._ends)
        self._exact: _native.Flow | None = None
        self._takes_whole_times = False

    @classmethod
    def teacher(
        cls, target: TargetLike = "four-clusters", schedule: Schedule | None = None, predicts: str = "data"
    ) -> "Denoiser":
        """The exact denoiser of a mixture, by default on the straight bridge."""

        def network(x: Array, t: Array) -> Array:
            return exact.velocity(float(t[0]), floats(x, "x"))

        denoiser = cls(network, schedule or Schedule.straight(), predicts)
        exact = _native.Flow.teacher(as_target(target)._native, denoiser._path)
        denoiser._exact = exact
        return denoiser

    def _call(self, x: Array, times: Array) -> Array:
        """A network that looks its time up in a table gets the nearest whole one, as it does from diffusers."""
        if not self._takes_whole_times:
            try:
                return self.network(x, times)
            except (IndexError, RuntimeError, TypeError) as error:
                # Nothing but this refusal shows what a function does with its argument.
                if not (self.schedule._is_table() and re.search(r"\bind(ex|ices)", str(error))):
                    raise
        whole = times.round()
        output = self.network(x, whole.long() if is_tensor(whole) else whole.astype(np.int64))
        self._takes_whole_times = True
        return output

    def _library(self, noise: Array) -> NumPy:
        """The arrays of the samplers' arithmetic. Their drift is the network, which gets batches of the noise's dtype."""
        sample_bytes = _ACTIVATIONS * _sample_size(noise) * noise.dtype.itemsize
        batch = max(1, int(self.memory / sample_bytes))

        # The library finds a torch module through `__wrapped__`.
        @functools.wraps(self.network, assigned=(), updated=())
        def drift(t: Any, x: Array) -> Array:
            outputs = []
            for first in range(0, len(x), batch):
                part = x[first : first + batch]
                if is_tensor(part):
                    output = self._call(part, t.repeat(len(part)))
                else:
                    output = self._call(part.copy(), np.full(len(part), t, part.dtype))
                output = getattr(output, "sample", output)  # diffusers' models wrap their result
                outputs.append(checked(output, part.shape, "network"))
            return arrays.xp.concatenate(outputs)

        arrays = library(noise, drift)
        return arrays

    def predict(self, x: Any, t: float, wanted: str = "data") -> Array:
        """The network's output, converted to another prediction."""
        given = _samples(x)
        arrays = self._library(given)
        x = _widened(given)
        on_x, on_output = self._path.conversion(wanted, t)
        with arrays.working():
            return on_x * x + on_output * arrays.drift(t, x)

    def sample(
        self,
        noise: Any,
        method: str = "unipc",
        nfe: int | None = None,
        grid: Grid = "karras",
        *,
        sampler: Tuned | None = None,
        seed: int = 0,
    ) -> Array:
        """Samples of the noise's type, shape and device.

        method: "ddim", "dpm++", "unipc", "euler", "heun", or "sde" with its strength as in "sde:0.5".
        nfe: the exact number of network calls for each sample, by default 20.
        grid: "uniform", "logsnr", "karras", or the time at which each step starts, such as a scheduler's `timesteps`.
        sampler: a tuned one, in place of those three.
        """
        if sampler:
            chosen = self._path.tuned(sampler._text)
        else:
            chosen = self._path.sampler(method, _grid(grid), None if nfe is None else count(nfe, "nfe"))
        given = _samples(noise)
        arrays = self._library(given)
        shape = (len(given), _sample_size(given))
        with arrays.working():
            samples = self._path.sample(arrays, chosen, _widened(given), shape, count(seed, "seed"))
        if has_values(samples) and not arrays.xp.isfinite(samples).all():
            raise ArithmeticError(
                "some samples are not finite\nhelp: check the schedule, and what the network predicts"
            )
        return samples.to(given.dtype) if is_tensor(samples) else samples

    def _on_rows(self, noise: Array) -> _native.Flow:
        """The network as a field on rows of float64, each of which is a sample like those of the noise."""
        if self._exact:
            return self._exact
        arrays = self._library(noise)

        def call(times: np.ndarray, rows: np.ndarray) -> np.ndarray:
            x = arrays.array(rows).reshape(len(rows), *noise.shape[1:])
            with arrays.working():
                return _rows(arrays.drift(times[0], x))

        return _native.Flow.of_callable(call, _sample_size(noise), noise.dtype.itemsize < 8, self._path)

    def audit(
        self,
        noise: Any,
        *,
        methods: Sequence[str] | None = None,
        grids: Sequence[Grid] | None = None,
        nfe: Sequence[int] | None = None,
        samplers: Sequence[Tuned] = (),
        error: float | None = None,
        max_reference: int | None = None,
    ) -> Finding:
        """Each method, grid and budget's error against a settled reference from the same noise.

        The defaults are DDIM, DPM-Solver++ and UniPC, on uniform and Karras grids, at 10 and 20 calls.
        samplers: tuned ones to compare as well.
        error: names the cheapest setting that is this accurate.
        The result's `save("audit.html")` shows images side by side, and its `reference` has the reference samples.
        """
        settings = {
            "methods": methods,
            "grids": None if grids is None else [_grid(grid) for grid in grids],
            "nfe": None if nfe is None else [count(each, "nfe") for each in nfe],
            "samplers": [json.loads(self._path.tuned(each._text)) for each in samplers],
            "error": error,
            "max_reference": max_reference,
        }
        chosen = json.dumps({name: value for name, value in settings.items() if value is not None})
        given = _samples(noise)
        flow = self._on_rows(given)
        document, reference = _native.audit_budgets(flow, _rows(given), list(given.shape[1:]), chosen, _announce)
        finding = Finding(document)
        finding["reference"] = reference.reshape(given.shape)
        return finding

    @overload
    def tune(self, noise: Any, nfe: int) -> Tuned: ...
    @overload
    def tune(self, noise: Any, nfe: Sequence[int]) -> list[Tuned]: ...
    def tune(self, noise: Any, nfe: int | Sequence[int]) -> Tuned | list[Tuned]:
        """Fit the times and weights of a sampler with this many calls. Several budgets share the costly part.

        A quarter of the noise is held out to judge it. About 8 images will do, or a few thousand points.
        """
        given = _samples(noise)
        budgets = [count(each, "nfe") for each in np.atleast_1d(nfe)]
        tuned = [Tuned(text) for text in _native.tune(self._on_rows(given), _rows(given), budgets, _announce)]
        return tuned if np.ndim(nfe) else tuned[0]
