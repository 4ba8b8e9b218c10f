"""Diffusion models: sampling, the audit of samplers, and tuning one."""

import json
import math
import sys
from collections.abc import Callable, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._arrays import Array, as_floats, checked, is_tensor, library, to_numpy
from ._display import FileName, Finding, records
from ._model import count, floats
from ._targets import TargetLike, as_target

Grid = str | ArrayLike
# A U-Net's activations take about so many times the room of its input.
_ACTIVATIONS = 2000


class Schedule:
    """How noise grows: x = α(t) data + σ(t) noise. Each schedule has its own time, in which its network is called."""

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
        """The scheduler's table. The time is its step number, which may be fractional."""
        if not hasattr(scheduler, "alphas_cumprod"):
            raise ValueError(
                f"a {type(scheduler).__name__} has no alphas_cumprod\nhelp: use Schedule.exploding or Schedule.straight"
            )
        return cls("table", alphas_cumprod=scheduler.alphas_cumprod.tolist())

    def __call__(self, t: float) -> tuple[float, float]:
        """α and σ."""
        return _native.Path(self._json, "data").level(t)

    def __repr__(self) -> str:
        return f"Schedule({json.loads(self._json)['kind']})"


class Tuned:
    """A sampler from `Denoiser.tune`. `error` and `best_stock_error` are on noise that it was not fitted to."""

    def __init__(self, text: str) -> None:
        self.best_stock, self._text, found = _native.check_tuned(text), text, records(text.lstrip("\ufeff"))
        self.error: float = found.error
        self.best_stock_error: float = found.best_stock_error
        self.is_stock = "nfe" in found.sampler
        self.nfe: int = found.sampler.nfe if self.is_stock else len(found.sampler.times)

    @classmethod
    def load(cls, path: FileName) -> "Tuned":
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


class Denoiser:
    """A network `f(x, t)` on a schedule, where `t` has one value for each sample.

    predicts: "noise", "data", "v", "score" or "velocity".
    memory: the bytes that one call may take. Samples are batched to fit, at 2,000 times a sample's size each.
    """

    def __init__(
        self,
        network: Callable[[Array, Array], Array],
        schedule: Schedule,
        predicts: str = "noise",
        *,
        memory: float = 2**30,
    ) -> None:
        self.network, self.schedule, self.predicts, self.memory = network, schedule, predicts, memory
        self._exact: _native.Flow | None = None
        self._path = _native.Path(schedule._json, predicts)

    @classmethod
    def teacher(
        cls, target: TargetLike = "four-clusters", schedule: Schedule | None = None, predicts: str = "data"
    ) -> "Denoiser":
        """The exact denoiser of a mixture, by default on the straight bridge."""
        denoiser = cls(
            lambda x, t: exact.velocity(float(t[0]), floats(x, "x")), schedule or Schedule.straight(), predicts
        )
        denoiser._exact = exact = _native.Flow.teacher(as_target(target)._native, denoiser._path)
        return denoiser

    def _call(self, t: float, x: Array, dtype: Any) -> Array:
        """The network gets this dtype, whatever the sampler's own arithmetic has."""
        xp, batch = (
            library(x, self.network).xp,
            max(1, int(self.memory / (_ACTIVATIONS * math.prod(x.shape[1:]) * dtype.itemsize))),
        )
        parts = []
        for first in range(0, len(x), batch):
            part = x[first : first + batch]
            part = part.to(dtype) if is_tensor(x) else part.astype(dtype)
            times = xp.full((len(part),), float(t), dtype=x.dtype, **({"device": x.device} if is_tensor(x) else {}))
            parts.append(checked(self.network(part, times), part.shape, "network"))
        return xp.concatenate(parts)

    def _arrays(self, noise: Any) -> tuple[Any, Array, Array]:
        """The array library, the noise as it was given, and the noise in at least single precision."""
        given = as_floats(noise)
        if given.ndim < 2 or 0 in given.shape:
            raise ValueError(
                f"the noise has shape {tuple(given.shape)}\nhelp: give one sample for each entry of the first axis"
            )
        wide = given.float() if given.dtype.itemsize < 4 else given
        return library(wide, lambda t, x: self._call(t, x, given.dtype)), given, wide

    def predict(self, x: Any, t: float, wanted: str = "data") -> Array:
        """The network's output, converted to another prediction."""
        (arrays, _, x), (on_x, on_output) = self._arrays(x), self._path.conversion(wanted, t)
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
        grid: "uniform", "logsnr", "karras", or the time at which each step starts.
        sampler: a tuned one, in place of those three.
        """
        chosen = (
            self._path.tuned(sampler._text)
            if sampler
            else self._path.sampler(method, _grid(grid), None if nfe is None else count(nfe, "nfe"))
        )
        arrays, given, wide = self._arrays(noise)
        with arrays.working():
            samples = self._path.sample(
                arrays, chosen, wide, (len(wide), math.prod(wide.shape[1:])), count(seed, "seed")
            )
        if not getattr(samples, "is_meta", False) and not arrays.xp.isfinite(samples).all():
            raise ArithmeticError(
                "some samples are not finite\nhelp: check the schedule, and what the network predicts"
            )
        return samples.to(given.dtype) if is_tensor(samples) else samples

    def _on_rows(self, noise: Any) -> tuple[_native.Flow, np.ndarray]:
        """The network as a field on rows of float64, and the noise as such rows."""
        arrays, _, wide = self._arrays(noise)

        def rows(values: Array) -> np.ndarray:
            return to_numpy(values).reshape(len(values), -1)

        def call(times: np.ndarray, x: np.ndarray) -> np.ndarray:
            with arrays.working():
                return rows(arrays.drift(times[0], arrays.array(x).reshape(len(x), *wide.shape[1:])))

        return self._exact or _native.Flow.of_callable(
            call, math.prod(wide.shape[1:]), wide.dtype.itemsize < 8, self._path
        ), rows(wide)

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
            "methods": methods, "grids": grids and [_grid(grid) for grid in grids], "nfe": nfe and [count(each, "nfe") for each in nfe],
            "samplers": [json.loads(self._path.tuned(each._text)) for each in samplers], "error": error, "max_reference": max_reference,
        }  # fmt: skip
        given = json.dumps({name: value for name, value in settings.items() if value is not None})
        document, reference = _native.audit_budgets(*self._on_rows(noise), list(np.shape(noise)[1:]), given, _announce)
        finding = Finding(document)
        finding["reference"] = reference.reshape(np.shape(noise))
        return finding

    @overload
    def tune(self, noise: Any, nfe: int) -> Tuned: ...
    @overload
    def tune(self, noise: Any, nfe: Sequence[int]) -> list[Tuned]: ...
    def tune(self, noise: Any, nfe: int | Sequence[int]) -> Tuned | list[Tuned]:
        """Fit the times and weights of a sampler with this many calls. Several budgets share the costly part.

        A quarter of the noise is held out to judge it. About 8 images will do, or a few thousand points.
        """
        tuned = [
            Tuned(text)
            for text in _native.tune(
                *self._on_rows(noise), [count(each, "nfe") for each in np.atleast_1d(nfe)], _announce
            )
        ]
        return tuned if np.ndim(nfe) else tuned[0]
