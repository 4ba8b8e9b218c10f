"""Spreads a run's paths over a Dask client or a `concurrent.futures` executor."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _native, _progress
from ._model import Model, Options


def gather(executor: Any, function: Callable[..., Any], tasks: Sequence[tuple[Any, ...]]) -> list[Any]:
    began, futures, results = time.perf_counter(), [executor.submit(function, *task) for task in tasks], []
    try:
        for future in futures:
            results.append(future.result())
            _progress.show(len(results) / len(futures), time.perf_counter() - began)
    finally:
        _progress.show(None)
        for future in futures[len(results) :]:
            future.cancel()
    return results


def some_paths(options: Options, first: int, end: int) -> Options:
    """With the starts and the parameters of those paths alone."""

    def own(values: Any) -> Any:
        return values[first:end] if np.ndim(values) and len(values) > 1 else values

    start = {"start": own(options["start"])} if "start" in options else {}
    return {**options, **start, "params": {name: own(values) for name, values in options.get("params", {}).items()}}


def _run_part(model: Model, options: Options, division: bytes, paths: tuple[int, int]) -> tuple[bytes, Any]:
    # The executor supplies the parallelism.
    return _native.run_part(model._native, {"threads": 1, **options}, division, paths)


def solve_distributed(model: Model, options: Options, executor: Any) -> tuple[_native.Report, Any]:
    began = time.perf_counter()
    if "out" in options:
        raise ValueError("workers cannot write one file\nhelp: leave out `out`, and save `states` yourself")
    division, ranges = _native.divide(model._native, options)
    if not ranges:
        return _native.solve(model._native, options)
    parts, paths = zip(
        *gather(executor, _run_part, [(model, some_paths(options, *each), division, each) for each in ranges])
    )
    report = _native.merge(model._native, options, division, list(parts), time.perf_counter() - began)
    return report, paths[0] and tuple(np.concatenate(arrays, axis) for arrays, axis in zip(zip(*paths), (1, 1, 0)))
