"""Every scheduler of the installed diffusers, on the exact network for Gaussian data. Nothing is fetched.

The network is derived here from what each scheduler does, and diffusers' own sampling loop shows it to be right.
"""

import inspect
import math

import diffusers
import numpy as np
import pytest
import torch

import itoflow

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning", "ignore:Should have")

MEAN = 0.3
SD = 0.2
NOISE = torch.randn(4000, 1, 1, 1, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
NOISE = (NOISE - NOISE.mean()) / NOISE.std()
STABLE = {"beta_schedule": "scaled_linear", "beta_start": 0.00085, "beta_end": 0.012}
V = {"prediction_type": "v_prediction"}
FLOW = {"use_flow_sigmas": True, "prediction_type": "flow_prediction", "flow_shift": 3.0}
ZERO_SNR = {"rescale_betas_zero_snr": True, "timestep_spacing": "trailing", **V}

ALL = sorted(name.removesuffix("Scheduler") for name in dir(diffusers) if name.endswith("Scheduler"))
READ = """
    CogVideoXDDIM CogVideoXDPM CosineDPMSolverMultistep DDIM DDIMParallel DDPM DDPMParallel DEISMultistep
    DPMSolverMultistep DPMSolverSDE DPMSolverSinglestep EDMDPMSolverMultistep EDMEuler EulerAncestralDiscrete
    EulerDiscrete FlowMatchEulerDiscrete FlowMatchHeunDiscrete HeunDiscrete KDPM2AncestralDiscrete KDPM2Discrete
    LMSDiscrete LTXEulerAncestralRF MiniMaxH3 PNDM RePaint SASolver UnCLIP UniPCMultistep
""".split()
# By default these span too little noise for their own samples to match data as narrow as ours.
WIDER = {
    "CogVideoXDDIM": {"snr_shift_scale": 1.0, "beta_end": 0.02},
    "CogVideoXDPM": {"snr_shift_scale": 1.0, "beta_end": 0.02},
    "CosineDPMSolverMultistep": {"sigma_min": 0.01},
}


def make(name, **config):
    kind = getattr(diffusers, f"{name}Scheduler")
    if "clip_sample" in inspect.signature(kind.__init__).parameters:
        config["clip_sample"] = False
    try:
        return kind(**config)
    except ImportError:
        pytest.skip(f"{name}Scheduler needs a package that is not installed")


def expected_data_and_noise(x, alpha, sigma):
    gap = (x - alpha * MEAN) / (alpha**2 * SD**2 + sigma**2)
    return MEAN + alpha * SD**2 * gap, sigma * gap


def exact_network(scheduler):
    name = type(scheduler).__name__
    config = scheduler.config
    prediction = config.get("prediction_type", "epsilon")

    def on_a_table(x, t):
        if config.get("timestep_type") == "continuous":
            squared = 1 / (1 + math.exp(8 * t))
        else:
            squared = np.interp(t, range(len(scheduler.alphas_cumprod)), scheduler.alphas_cumprod.tolist())
        alpha = math.sqrt(squared)
        sigma = math.sqrt(1 - squared)
        data, noise = expected_data_and_noise(x, alpha, sigma)
        return {"epsilon": noise, "sample": data, "v_prediction": alpha * noise - sigma * data}[prediction]

    def on_a_line(x, t):
        fraction = t / config.get("num_train_timesteps", 1)
        time_rises = config.get("invert_sigmas") or "MiniMax" in name
        sigma = 1 - fraction if time_rises else fraction
        data, noise = expected_data_and_noise(x, 1 - sigma, sigma)
        return data - noise if time_rises else noise - data

    def preconditioned(x, t):
        sigma = math.tan(t * math.pi / 2) if "Cosine" in name else math.exp(4 * t)
        sample = x / scheduler.precondition_inputs(1.0, sigma)
        data, _ = expected_data_and_noise(sample, 1, sigma)
        skipped = scheduler.precondition_outputs(sample, 0.0, sigma)
        return (data - skipped) / scheduler.precondition_outputs(0.0, 1.0, sigma)

    if hasattr(scheduler, "precondition_outputs"):
        network = preconditioned
    elif config.get("use_flow_sigmas") or not hasattr(scheduler, "alphas_cumprod"):
        network = on_a_line
    else:
        network = on_a_table
    return lambda x, t: network(x, float(t.flatten()[0]))


def denoiser(scheduler, network=None):
    return itoflow.Denoiser(network or exact_network(scheduler), itoflow.Schedule.from_diffusers(scheduler))


def pipeline(scheduler, steps, network=None, noise=NOISE):
    """What a pipeline of diffusers does."""
    name = type(scheduler).__name__
    network = network or exact_network(scheduler)
    torch.manual_seed(0)
    if "RePaint" in name:
        scheduler.set_timesteps(steps, jump_n_sample=1)
    else:
        scheduler.set_timesteps(steps, **({"mu": 0.8} if scheduler.config.get("use_dynamic_shifting") else {}))
    x = noise * getattr(scheduler, "init_noise_sigma", 1)
    for t, following in zip(scheduler.timesteps, [*scheduler.timesteps[1:], None]):
        output = network(scheduler.scale_model_input(x, t) if hasattr(scheduler, "scale_model_input") else x, t)
        if "RePaint" in name:
            x = scheduler.step(output, t, x, x, torch.zeros_like(x)).prev_sample
        elif "CogVideoXDPM" in name:
            x = scheduler.step(output, None, t, None, x)[0]
        elif "UnCLIP" in name:
            x = scheduler.step(output, t, x, following).prev_sample
        else:
            x = scheduler.step(output, t, x).prev_sample
    return x.double()


def assert_is_the_data(samples, tolerance):
    np.testing.assert_allclose([samples.mean(), samples.std()], [MEAN, SD], atol=tolerance)


@pytest.mark.parametrize("name", READ)
def test_a_scheduler_that_is_read_gives_the_same_law(name):
    scheduler = make(name, **WIDER.get(name, {}))
    theirs = pipeline(scheduler, 250)
    assert_is_the_data(theirs, 0.02)
    assert_is_the_data(denoiser(scheduler).sample(NOISE, nfe=200), 0.004)
    assert_is_the_data(denoiser(scheduler).sample(NOISE, grid=scheduler.timesteps), 0.02)


@pytest.mark.parametrize("name", [name for name in ALL if name not in READ])
def test_any_other_scheduler_is_refused_by_name(name):
    # Some cannot be made without arguments or other packages.
    scheduler = object.__new__(getattr(diffusers, f"{name}Scheduler"))
    with pytest.raises(ValueError, match=f"{name}Scheduler .*\nhelp: "):
        itoflow.Schedule.from_diffusers(scheduler)


@pytest.mark.parametrize(
    ("name", "method", "config"),
    [
        ("DDIM", "ddim", {}),
        ("DDIM", "ddim", V),
        ("DDIM", "ddim", {"prediction_type": "sample"}),
        ("DDIM", "ddim", {"set_alpha_to_one": False, **STABLE}),
        ("DDIM", "ddim", {"set_alpha_to_one": False, "steps_offset": 1, **STABLE}),
        ("DDIM", "ddim", {"beta_schedule": "squaredcos_cap_v2", "timestep_spacing": "trailing"}),
        ("DDIM", "ddim", ZERO_SNR),
        ("CogVideoXDDIM", "ddim", ZERO_SNR),
        ("DPMSolverMultistep", "dpm++", {}),
        ("DPMSolverMultistep", "dpm++", ZERO_SNR),
        ("DPMSolverMultistep", "dpm++", {"beta_schedule": "squaredcos_cap_v2", **V}),
        ("DPMSolverMultistep", "dpm++", {"final_sigmas_type": "sigma_min"}),
        ("DEISMultistep", "ddim", {"solver_order": 1}),
        ("UniPCMultistep", "unipc", V),
        ("UniPCMultistep", "unipc", {"final_sigmas_type": "sigma_min"}),
        ("EulerDiscrete", "euler", STABLE),
        ("EulerDiscrete", "euler", {"timestep_spacing": "leading", "steps_offset": 1, **STABLE}),
        ("EulerDiscrete", "euler", ZERO_SNR),
        ("EulerDiscrete", "euler", {"use_karras_sigmas": True}),
        ("EulerDiscrete", "euler", {"use_exponential_sigmas": True, "final_sigmas_type": "sigma_min"}),
        ("EulerDiscrete", "euler", {"timestep_type": "continuous", **V}),
        ("EulerDiscrete", "euler", {"timestep_type": "continuous", "use_karras_sigmas": True, "sigma_max": 700, **V}),
        ("EDMEuler", "euler", {}),
        ("EDMEuler", "euler", {"sigma_data": 0.3, "sigma_max": 10, "sigma_schedule": "exponential", **V}),
        ("EDMEuler", "euler", {"sigma_min": 0.05, "final_sigmas_type": "sigma_min"}),
        ("EDMDPMSolverMultistep", "dpm++", {}),
        ("FlowMatchEulerDiscrete", "euler", {"shift": 3.0}),
        ("FlowMatchEulerDiscrete", "euler", {"use_dynamic_shifting": True, "shift_terminal": 0.1}),
        ("FlowMatchEulerDiscrete", "euler", {"invert_sigmas": True}),
        ("FlowMatchEulerDiscrete", "euler", {"use_karras_sigmas": True, "num_train_timesteps": 100}),
        ("FlowMatchHeunDiscrete", "heun", {"shift": 3.0}),
        ("MiniMaxH3", "euler", {}),
    ],
    ids=str,
)
def test_the_same_method_on_the_same_grid_gives_the_same_samples(name, method, config):
    scheduler = make(name, **config)
    theirs = pipeline(scheduler, 10)
    ours = denoiser(scheduler).sample(NOISE, method, grid=scheduler.timesteps)
    torch.testing.assert_close(ours, theirs, atol=2e-5, rtol=0)


@pytest.mark.parametrize(
    ("name", "method", "config"),
    [
        ("DPMSolverMultistep", "dpm++", {"use_karras_sigmas": True}),
        ("UniPCMultistep", "unipc", {"use_karras_sigmas": True}),
        ("DPMSolverMultistep", "dpm++", FLOW),
        ("UniPCMultistep", "unipc", FLOW),
    ],
    ids=str,
)
@pytest.mark.parametrize("steps", [25, 100])
def test_timesteps_that_diffusers_rounded_are_a_grid(name, method, config, steps):
    scheduler = make(name, **config)
    theirs = pipeline(scheduler, steps)
    ours = denoiser(scheduler).sample(NOISE, method, grid=scheduler.timesteps)
    torch.testing.assert_close(ours, theirs, atol=0.01, rtol=0)


def test_the_audit_takes_a_schedulers_timesteps():
    scheduler = make("HeunDiscrete")
    scheduler.set_timesteps(7)
    report = denoiser(scheduler).audit(NOISE[:50], methods=["ddim", "heun"], grids=[scheduler.timesteps])
    assert [row.nfe for row in report.rows] == [7, len(scheduler.timesteps)]


@pytest.mark.parametrize(
    ("name", "config"), [("DDIM", {"set_alpha_to_one": False, **STABLE}), ("EDMEuler", {}), ("UniPCMultistep", FLOW)]
)
def test_a_tuned_sampler_ends_where_the_scheduler_does(name, config):
    flow = denoiser(make(name, **config))
    noise = NOISE.reshape(-1, 10)
    tuned = flow.tune(noise[:40], nfe=4)
    # On Gaussian data a fit is exact, so it gives the samples of the fine run that it was fitted to.
    torch.testing.assert_close(flow.sample(noise, sampler=tuned), flow.sample(noise, nfe=100), atol=2e-5, rtol=0)


def test_alpha_has_a_floor_only_where_diffusers_gives_it_one():
    def last_alpha(name, **config):
        return itoflow.Schedule.from_diffusers(make(name, **config))(999)[0]

    assert last_alpha("DDIM", **ZERO_SNR) == 0
    assert last_alpha("EulerDiscrete", **ZERO_SNR) == pytest.approx(2**-12)
    cosine = make("DDIM", beta_schedule="squaredcos_cap_v2").alphas_cumprod[-1]
    assert last_alpha("DDIM", beta_schedule="squaredcos_cap_v2") ** 2 == pytest.approx(float(cosine), rel=1e-9)


def test_settings_that_a_scheduler_ignores_are_ignored():
    borrowed = make("UniPCMultistep", use_flow_sigmas=True, final_sigmas_type="sigma_min").config
    scheduler = diffusers.DDIMScheduler.from_config(borrowed, clip_sample=False)
    network = exact_network(make("DDIM"))
    theirs = pipeline(scheduler, 10, network)
    torch.testing.assert_close(denoiser(scheduler, network).sample(NOISE, "ddim", grid=scheduler.timesteps), theirs)


def test_a_prediction_that_is_given_overrides_the_config():
    schedule = itoflow.Schedule.from_diffusers(make("DDIM", **V))
    assert [itoflow.Denoiser(print, schedule, given).predicts for given in (None, "noise")] == ["v", "noise"]
    scheduler = make("EDMEuler")
    passed_on = itoflow.Denoiser(print, itoflow.Schedule.from_diffusers(scheduler), scheduler.config.prediction_type)
    assert passed_on.predicts == "edm"


@pytest.mark.parametrize(
    "config", [{"prediction_type": "flow_prediction"}, {**FLOW, **V}, {**FLOW, "final_sigmas_type": "sigma_min"}]
)
def test_settings_that_make_no_path_are_refused(config):
    with pytest.raises(ValueError, match="UniPCMultistepScheduler .*\nhelp: "):
        itoflow.Schedule.from_diffusers(make("UniPCMultistep", **config))


@torch.no_grad()
def test_a_unet_with_a_learned_table_of_times():
    torch.manual_seed(0)
    unet = diffusers.UNet2DModel(
        in_channels=1,
        out_channels=1,
        block_out_channels=[32],
        down_block_types=["DownBlock2D"],
        up_block_types=["UpBlock2D"],
        layers_per_block=1,
        time_embedding_type="learned",
        num_train_timesteps=1000,
    ).eval()

    def network(x, t):
        return unet(x, t).sample

    scheduler = make("DDIM", **V)
    noise = NOISE[:32].reshape(2, 1, 4, 4).float()
    theirs = pipeline(scheduler, 5, network, noise).float()
    torch.testing.assert_close(denoiser(scheduler, network).sample(noise, "ddim", grid=scheduler.timesteps), theirs)


@pytest.mark.parametrize("noise", [NOISE, NOISE.numpy()], ids=["torch", "numpy"])
def test_a_table_of_times_runs_on_any_grid(noise):
    scheduler = make("DDIM")
    table = scheduler.alphas_cumprod.double().reshape(-1, 1, 1, 1)
    table = table if torch.is_tensor(noise) else table.numpy()

    def network(x, t):
        return expected_data_and_noise(x, table[t] ** 0.5, (1 - table[t]) ** 0.5)[1]

    for method in ("unipc", "heun"):
        assert_is_the_data(denoiser(scheduler, network).sample(noise, method, nfe=99), 0.003)


def test_any_other_error_of_the_network_comes_through_at_once():
    calls = []

    def network(x, t):
        calls.append(t)
        raise RuntimeError("out of memory")

    with pytest.raises(RuntimeError, match="out of memory"):
        denoiser(make("DDIM"), network).sample(NOISE)
    assert len(calls) == 1


def test_a_diffusers_model_is_a_network_as_it_is():
    unet = diffusers.UNet2DModel(
        block_out_channels=[32], down_block_types=["DownBlock2D"], up_block_types=["UpBlock2D"], layers_per_block=1
    )
    schedule = itoflow.Schedule.from_diffusers(make("DDIM"))
    noise = torch.randn(1, 3, 4, 4)
    right = itoflow.Denoiser(lambda x, t: unet(x, t).sample, schedule).sample(noise, nfe=2)
    assert torch.equal(itoflow.Denoiser(unet, schedule).sample(noise, nfe=2), right)
