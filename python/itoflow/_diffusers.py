"""Reads from a diffusers scheduler what its network is given and what it returns.

A pipeline calls its model on `scale_model_input(sample, t)` and an entry `t` of `timesteps`, and so does itoflow.
Schedulers are known by name, because equal settings mean different things in different classes.
"""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

_PREDICTIONS = {"epsilon": "noise", "sample": "data", "original_sample": "data", "v_prediction": "v"}


@dataclass
class Reading:
    """`schedule` and `ends` are the JSON of the Rust types `Schedule` and `Ends`."""

    schedule: dict[str, Any]
    predicts: str
    ends: dict[str, Any] = field(default_factory=dict)


def _refusal(scheduler: Any, cause: str, remedy: str) -> ValueError:
    return ValueError(f"this {type(scheduler).__name__} {cause}\nhelp: {remedy}")


def _setting(scheduler: Any, name: str) -> Any:
    """None unless the scheduler heeds it: `from_config` also carries over the settings of other classes."""
    constructors = [vars(kind)["__init__"] for kind in type(scheduler).__mro__ if "__init__" in vars(kind)]
    is_heeded = any(name in inspect.signature(constructor).parameters for constructor in constructors)
    return scheduler.config.get(name) if is_heeded else None


def _prediction(scheduler: Any, meanings: dict[str, str]) -> str:
    name = _setting(scheduler, "prediction_type") or "epsilon"
    if name not in meanings:
        raise _refusal(
            scheduler,
            f"has the prediction_type {name!r}, which does not go with its other settings",
            f"load the model's own scheduler, or set one of {', '.join(meanings)}",
        )
    return meanings[name]


def _keeps_noise(scheduler: Any) -> bool:
    """Whether the last step stops at the least noise of the schedule, and not at the data."""
    final_alpha = float(getattr(scheduler, "final_alpha_cumprod", 1))
    return final_alpha < 1 or _setting(scheduler, "final_sigmas_type") == "sigma_min"


def _level(time: float, alpha: float, sigma: float) -> dict[str, float]:
    return {"time": time, "alpha": alpha, "sigma": sigma}


def _table(scheduler: Any, *, keeps_noise: bool = False) -> Reading:
    """The sample is the network's input, and has variance 1."""
    if _setting(scheduler, "use_flow_sigmas"):
        return _flow_sigmas(scheduler)
    table = scheduler.alphas_cumprod.tolist()
    reading = Reading({"kind": "table", "alphas_cumprod": table}, _prediction(scheduler, _PREDICTIONS))
    if keeps_noise or _keeps_noise(scheduler):
        reading.ends["end"] = _level(0, math.sqrt(table[0]), math.sqrt(1 - table[0]))
    return reading


def _table_that_keeps_noise(scheduler: Any) -> Reading:
    return _table(scheduler, keeps_noise=True)


def _sigmas(scheduler: Any) -> Reading:
    """The sample is data + σ noise, and is scaled to variance 1 for the network."""
    table = scheduler.alphas_cumprod.tolist()
    predicts = _prediction(scheduler, _PREDICTIONS)
    least = math.sqrt(1 / table[0] - 1)
    if predicts == "v" and _setting(scheduler, "timestep_type") == "continuous":
        reading = Reading(_continuous_schedule(scheduler, least, math.sqrt(1 / table[-1] - 1)), predicts)
    else:
        reading = Reading({"kind": "table", "alphas_cumprod": table}, predicts)
    reading.ends["start"] = "unit" if scheduler.config.timestep_spacing == "leading" else "sigma"
    if _keeps_noise(scheduler):
        reading.ends["end"] = _level(0, 1, least)
    return reading


def _continuous_schedule(scheduler: Any, least: float, most: float) -> dict[str, Any]:
    config = scheduler.config
    if config.use_karras_sigmas or config.use_exponential_sigmas or config.use_beta_sigmas:
        least = config.sigma_min or least
        most = config.sigma_max or most
    return {"kind": "preconditioned", "sigma_min": least, "sigma_max": most, "sigma_data": 1, "label": "logarithm"}


def _edm(scheduler: Any, label: str = "logarithm") -> Reading:
    config = scheduler.config
    sizes = {name: config[name] for name in ("sigma_min", "sigma_max", "sigma_data")}
    predicts = _prediction(scheduler, {"epsilon": "edm", "v_prediction": "v"})
    ends: dict[str, Any] = {"start": {"spread": float(scheduler.init_noise_sigma)}}
    if _keeps_noise(scheduler):
        ends["end"] = _level(float(scheduler.precondition_noise(config.sigma_min)), 1, config.sigma_min)
    return Reading({"kind": "preconditioned", "label": label, **sizes}, predicts, ends)


def _edm_by_angle(scheduler: Any) -> Reading:
    return _edm(scheduler, "angle")


def _flow(scheduler: Any, predicts: str = "flow") -> Reading:
    """A shift only moves the grid: at the time t, σ is always t / num_train_timesteps."""
    times = {"noise_time": scheduler.config.num_train_timesteps, "data_time": 0}
    if _setting(scheduler, "invert_sigmas"):
        times = {"noise_time": 0, "data_time": scheduler.config.num_train_timesteps}
    return Reading({"kind": "flow", **times}, predicts, {"start": "unit"})


def _flow_sigmas(scheduler: Any) -> Reading:
    if _keeps_noise(scheduler):
        raise _refusal(
            scheduler,
            "has flow sigmas and a final_sigmas_type of 'sigma_min', which is no level of its schedule",
            "set final_sigmas_type='zero'",
        )
    return _flow(scheduler, _prediction(scheduler, {"flow_prediction": "flow", "epsilon": "noise", "sample": "data"}))


def _straight(scheduler: Any) -> Reading:
    return Reading({"kind": "straight"}, "velocity")


_READERS: dict[str, Callable[[Any], Reading]] = {
    "CogVideoXDDIMScheduler": _table,
    "CogVideoXDPMScheduler": _table,
    "DDIMParallelScheduler": _table,
    "DDIMScheduler": _table,
    "DDPMParallelScheduler": _table,
    "DDPMScheduler": _table,
    "DPMSolverMultistepScheduler": _table,
    "DPMSolverSinglestepScheduler": _table,
    "PNDMScheduler": _table,
    "RePaintScheduler": _table,
    "UnCLIPScheduler": _table,
    "UniPCMultistepScheduler": _table,
    "DEISMultistepScheduler": _table_that_keeps_noise,
    "SASolverScheduler": _table_that_keeps_noise,
    "DPMSolverSDEScheduler": _sigmas,
    "EulerAncestralDiscreteScheduler": _sigmas,
    "EulerDiscreteScheduler": _sigmas,
    "HeunDiscreteScheduler": _sigmas,
    "KDPM2AncestralDiscreteScheduler": _sigmas,
    "KDPM2DiscreteScheduler": _sigmas,
    "LMSDiscreteScheduler": _sigmas,
    "EDMDPMSolverMultistepScheduler": _edm,
    "EDMEulerScheduler": _edm,
    "CosineDPMSolverMultistepScheduler": _edm_by_angle,
    "FlowMatchEulerDiscreteScheduler": _flow,
    "FlowMatchHeunDiscreteScheduler": _flow,
    "LTXEulerAncestralRFScheduler": _flow,
    "MiniMaxH3Scheduler": _straight,
}


def read(scheduler: Any) -> Reading:
    """A subclass is read as the class that it extends."""
    for kind in type(scheduler).__mro__:
        if kind.__name__ in _READERS:
            return _READERS[kind.__name__](scheduler)
    name = type(scheduler).__name__
    if "Inverse" in name:
        raise _refusal(
            scheduler, "runs from data to noise", f"give the {name.replace('Inverse', '')} of the same config"
        )
    if name == "ScoreSdeVeScheduler":
        raise _refusal(
            scheduler,
            "does not give its network its timesteps, but σ",
            'use Schedule.exploding(sigma_min, sigma_max) with predicts="score"',
        )
    raise _refusal(
        scheduler,
        "is not a scheduler that itoflow can read",
        "give the one that the denoiser was trained with, such as a DDPMScheduler, FlowMatchEulerDiscreteScheduler or "
        "EDMEulerScheduler; a distilled or discrete model follows no flow that these samplers can solve",
    )
