"""Spreads a run's paths over a Dask client or a `concurrent.futures` executor."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _native, _progress
from ._model import Model
from ._options import Options
from ._solution import Paths


def gather(executor: Any, function: Callable[..., Any], tasks: Sequence[tuple[Any, ...]]) -> list[Any]:
    began = time.perf_counter()
    futures = [executor.submit(function, *task) for task in tasks]
    results = []
    try:
        for future in futures:
            results.append(future.result())
            _progress.show(len(results) / len(futures), time.perf_counter() - began)
    finally:
        _progress.show(None)
        for future in futures[len(results) :]:
            future.cancel()
    return results


def _some_paths(options: Options, first: int, end: int) -> Options:
    """With the starts and the parameters of those paths alone."""

    def own(values: Any) -> Any:
        return values[first:end] if np.ndim(values) and len(values) > 1 else values

    part = options.copy()
    part["params"] = {name: own(values) for name, values in options.get("params", {}).items()}
    if "start" in options:
        part["start"] = own(options["start"])
    return part


def _run_part(model: Model, options: Options, division: bytes, bounds: tuple[int, int]) -> tuple[bytes, Paths | None]:
    # The executor supplies the parallelism.
    return _native.run_part(model._native, {"threads": 1, **options}, division, bounds)


def _join(parts: Sequence[Paths]) -> Paths:
    return Paths(
        states=np.concatenate([part["states"] for part in parts], axis=1),
        observables=np.concatenate([part["observables"] for part in parts], axis=1),
        status=np.concatenate([part["status"] for part in parts]),
    )


def solve_distributed(model: Model, options: Options, executor: Any) -> tuple[_native.Report, Paths | None]:
    began = time.perf_counter()
    if "out" in options:
        raise ValueError("workers cannot write one file\nhelp: leave out `out`, and save `states` yourself")
    division, all_bounds = _native.divide(model._native, options)
    if not all_bounds:
        return _native.solve(model._native, options)
    tasks = [(model, _some_paths(options, *bounds), division, bounds) for bounds in all_bounds]
    parts, paths = zip(*gather(executor, _run_part, tasks))
    report = _native.merge(model._native, options, division, list(parts), time.perf_counter() - began)
    return report, None if options.get("streams") else _join(paths)
