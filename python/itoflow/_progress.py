"""A progress line for long work, on a terminal or in a notebook."""

import sys

PATIENCE = 1.0
_shown: int | None = None


def show(fraction: float | None, seconds: float = 0.0) -> None:
    """`None` clears the line."""
    global _shown
    percent = None if fraction is None or fraction >= 1 or seconds < PATIENCE else int(100 * fraction)
    if percent != _shown and sys.stderr and (sys.stderr.isatty() or "ipykernel" in sys.modules):
        bar = "" if percent is None else f"{'#' * (percent // 4):.<25} {percent}%"
        print(f"\r{bar:30}\r", end="", file=sys.stderr, flush=True)
        _shown = percent
