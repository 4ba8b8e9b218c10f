"""Tuned samplers beside diffusers' on google/ddpm-cifar10-32, all against one reference. It takes about 15 minutes.

Errors are root mean squares over pixels that run from -1 to 1, on noise that tuning never saw.
"""

import itertools
from typing import Any

import diffusers
import torch

import itoflow

MODEL = "google/ddpm-cifar10-32"
BUDGETS = [10, 20]
IMAGES = 16


def theirs(unet: Any, scheduler: Any, noise: torch.Tensor, calls: int) -> torch.Tensor:
    scheduler.set_timesteps(calls)
    x = noise
    for t in scheduler.timesteps:
        x = scheduler.step(unet(x, t).sample, t, x).prev_sample
    return x


@torch.no_grad()
def main() -> None:
    unet = diffusers.UNet2DModel.from_pretrained(MODEL).eval()
    trained = diffusers.DDPMScheduler.from_pretrained(MODEL)
    flow = itoflow.Denoiser(lambda x, t: unet(x, t).sample, itoflow.Schedule.from_diffusers(trained), "noise")
    torch.manual_seed(0)
    noise = torch.randn(IMAGES, 3, 32, 32)
    other_noise = torch.randn(8, 3, 32, 32)
    tuned = flow.tune(other_noise, nfe=BUDGETS)
    print(*tuned, sep="\n", flush=True)
    report = flow.audit(noise, methods=[], samplers=tuned, max_reference=160)
    report.save("target/images.html")
    print(report, flush=True)

    schedulers = {"DDIM": diffusers.DDIMScheduler.from_config(trained.config, clip_sample=False)}
    kinds = {"DPM-Solver++ 2M": diffusers.DPMSolverMultistepScheduler, "UniPC": diffusers.UniPCMultistepScheduler}
    for (name, kind), karras in itertools.product(kinds.items(), (False, True)):
        settings = {"timestep_spacing": "linspace", "use_karras_sigmas": karras}
        schedulers[f"{name}, Karras grid" if karras else name] = kind.from_config(trained.config, **settings)
    reference = torch.tensor(report.reference)
    for name, scheduler in schedulers.items():
        errors = [(theirs(unet, scheduler, noise, calls) - reference).square().mean().sqrt() for calls in BUDGETS]
        print(f"| diffusers {name} | {' | '.join(f'{error:.4f}' for error in errors)} |", flush=True)
    print(f"| tuned | {' | '.join(f'{row.error:.4f}' for row in report.rows)} |")


if __name__ == "__main__":
    main()
