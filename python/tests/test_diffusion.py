"""Samplers, their audit and tuning. The tests on CIFAR-10 fetch its network."""

import pickle
from pathlib import Path

import diffusers
import numpy as np
import pytest
import torch

import itoflow

MODEL = "google/ddpm-cifar10-32"
DATA = Path(__file__).parent / "data"


@pytest.fixture(scope="module")
def cifar():
    try:
        unet = diffusers.UNet2DModel.from_pretrained(MODEL).eval()
    except OSError as error:
        pytest.skip(f"{MODEL} could not be fetched: {error}")
    scheduler = diffusers.DDPMScheduler.from_pretrained(MODEL)
    return unet, scheduler, itoflow.Denoiser(lambda x, t: unet(x, t).sample, itoflow.Schedule.from_diffusers(scheduler))


def noise(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize(
    ("method", "kind"), [("ddim", "DDIM"), ("dpm++", "DPMSolverMultistep"), ("unipc", "UniPCMultistep")]
)
@torch.no_grad()
def test_samplers_match_diffusers(cifar, method, kind):
    unet, trained, flow = cifar
    scheduler = getattr(diffusers, f"{kind}Scheduler").from_config({**trained.config, "clip_sample": False})
    scheduler.set_timesteps(10)
    x = start = noise(1, 3, 32, 32)
    for t in scheduler.timesteps:
        x = scheduler.step(unet(x, t).sample, t, x).prev_sample
    torch.testing.assert_close(flow.sample(start, method, grid=scheduler.timesteps), x, atol=1e-4, rtol=0)


def test_tuning_beats_the_stock_samplers_on_a_few_images(cifar, tmp_path):
    flow = cifar[2]
    flow.tune(noise(4, 3, 32, 32), nfe=10).save(tmp_path / "tuned.json")
    tuned = itoflow.Tuned.load(tmp_path / "tuned.json")
    assert tuned.nfe == 10 and tuned.error < tuned.best_stock_error


def test_the_audit_batches_states_its_calls_and_shows_images(capsys, tmp_path):
    schedule = itoflow.Schedule.cosine()
    batches = []

    def gaussian(x, t):
        batches.append(len(x))
        alpha, sigma = schedule(float(t[0]))
        return sigma * x / (0.25 * alpha**2 + sigma**2)

    flow = itoflow.Denoiser(gaussian, schedule, memory=2 * 2000 * 192)
    start = noise(5, 3, 4, 4)
    report = flow.audit(start, error=0.01, max_reference=80)
    assert max(batches) == 2 and f"{sum(batches):,} network calls" in capsys.readouterr().err
    np.testing.assert_allclose(report.reference, 0.5 * start, atol=1e-3)
    assert report.rows[report.cheapest].error <= 0.01
    report.save(tmp_path / "a.html")
    assert (tmp_path / "a.html").read_text().count("<figure>") == 13
    assert flow.sample(start.bfloat16(), "sde", 5).dtype == torch.bfloat16


def test_predictions_convert():
    x = np.array([[0.3, -1.0]])
    schedule = itoflow.Schedule.linear()
    for wanted in ("velocity", "noise", "data", "v", "flow", "edm", "score"):
        right = itoflow.Denoiser.teacher(schedule=schedule, predicts=wanted).network(x, [0.4])
        np.testing.assert_allclose(
            itoflow.Denoiser.teacher(schedule=schedule, predicts="v").predict(x, 0.4, wanted), right
        )
    alpha, sigma = schedule(0.4)
    noisy = itoflow.Mixture(alpha * np.array([[2, 2], [2, -2], [-2, 2], [-2, -2]]), np.hypot(0.3 * alpha, sigma))
    np.testing.assert_allclose(right, noisy.score(x))


def test_version_1_pickles_give_what_they_gave():
    """The file holds a schedule, a tuned sampler and a model, and what the release that wrote it got from them."""
    stored = pickle.loads((DATA / "version-1.pickle").read_bytes())
    start = np.array(stored["noise"])
    assert itoflow.Denoiser(lambda x, t: x, stored["schedule"]).predicts == "noise"
    teacher = itoflow.Denoiser.teacher(schedule=stored["schedule"], predicts="v")
    np.testing.assert_allclose(teacher.sample(start, sampler=stored["tuned"]), stored["samples"], atol=1e-12)
    np.testing.assert_allclose(stored["flow"](0.5, start), stored["velocities"], atol=1e-5)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_noise_is_accumulated_in_single(dtype):
    schedule = itoflow.Schedule.from_diffusers(diffusers.DDIMScheduler(prediction_type="sample"))
    times = []

    def gaussian(x, t):
        assert x.dtype == dtype
        times.append(float(t[0]))
        alpha, sigma = schedule(times[-1])
        return x * (0.25 * alpha / (0.25 * alpha**2 + sigma**2))

    start = noise(100, 2).to(dtype)
    samples = itoflow.Denoiser(gaussian, schedule).sample(start, "ddim", grid=np.arange(999, -1, -1))
    assert times == list(range(999, -1, -1))
    assert samples.dtype == dtype
    torch.testing.assert_close(samples.float(), 0.5 * start.float(), rtol=0.015, atol=1e-3)


class Trainee(torch.nn.Module):
    """It joins the time to its input, so both must have its dtype."""

    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(11, 10), torch.nn.BatchNorm1d(10), torch.nn.Dropout())

    def forward(self, x, t):
        return self.layers(torch.cat([x, t[:, None]], 1))


@pytest.mark.filterwarnings("ignore:.*would not settle")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_a_module_in_training_is_run_as_for_inference_and_left_as_it_was(dtype, is_wrapped):
    module = Trainee().to(dtype)
    network = (lambda x, t: module(x, t)) if is_wrapped else module
    flow = itoflow.Denoiser(network, itoflow.Schedule.cosine(), "data")
    start = noise(20, 10).to(dtype)
    samples = flow.sample(start, nfe=3)
    flow.predict(start, 0.5)
    flow.tune(start, nfe=2)
    flow.audit(start, nfe=[2], max_reference=40)
    target = itoflow.Mixture([[0] * 10], 1)
    itoflow.audit(lambda t, x: module(x, t.expand(len(x))), target, steps=[2], seeds=[0], samples=100, like=start)
    assert all(part.training for part in module.modules())
    assert module.layers[1].num_batches_tracked == 0
    module.eval()
    assert torch.equal(flow.sample(start, nfe=3), samples)
