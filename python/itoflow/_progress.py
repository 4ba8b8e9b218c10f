"""A progress line for long work, on a terminal or in a notebook."""

import sys

from . import _native

PATIENCE = 1.0
_shown: int | None = None


def show(fraction: float | None, seconds: float = 0.0) -> None:
    """`None` clears the line."""
    global _shown
    percent = None
    if fraction is not None and fraction < 1 and seconds >= PATIENCE:
        percent = int(100 * fraction)
    if percent != _shown and sys.stderr and (sys.stderr.isatty() or "ipykernel" in sys.modules):
        bar = "" if percent is None else f"{'#' * (percent // 4):.<25} {percent}%"
        print(f"\r{bar:30}\r", end="", file=sys.stderr, flush=True)
        _shown = percent


_native.show_progress_with(show)
