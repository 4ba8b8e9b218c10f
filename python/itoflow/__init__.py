"""Simulate many paths of an ODE or SDE at compiled speed, and learn how wrong the answer is.

>>> sol = solve("dx = -0.7*x*dt + 1.5*dW; start x = 2", to=5, steps=1000)
>>> sol.final.shape
(10000, 1)
"""

from . import _process as _process  # registers the hooks for forks and for the exit
from ._check import check
from ._diffusion import Denoiser, Schedule, Tuned
from ._display import Figure, Finding
from ._flows import Flow, audit, sample, train
from ._model import Model
from ._native import VERSION as __version__
from ._solution import PathsFailed, Solution, Statistics, Status
from ._solve import converge, langevin, solve
from ._targets import LogDensity, Mixture, Target
from ._trace import TraceError

__all__ = [
    "Denoiser",
    "Figure",
    "Finding",
    "Flow",
    "LogDensity",
    "Mixture",
    "Model",
    "PathsFailed",
    "Schedule",
    "Solution",
    "Statistics",
    "Status",
    "Target",
    "TraceError",
    "Tuned",
    "__version__",
    "audit",
    "check",
    "converge",
    "langevin",
    "sample",
    "solve",
    "train",
]
