import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from distributed import Client, LocalCluster

import itoflow


def assert_same(a, b):
    np.testing.assert_equal(
        [a.states, a.status, a.observables, a.nfe, a.warnings], [b.states, b.status, b.observables, b.nfe, b.warnings]
    )
    np.testing.assert_equal(*({name: vars(each) for name, each in sol.stats.items()} for sol in (a, b)))
    np.testing.assert_equal(*([each.error for each in sol.stats.values()] for sol in (a, b)))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "run",
    [
        {"model": "examples/heston.sde", "paths": 70_001, "save": [0.5, 1], "keep": False},
        {
            "model": "dx = sqrt(x)*dW; stop when x >= 2",
            "steps": 9,
            "start": np.linspace(1, 0.1, 3000),
            "allow_failures": True,
        },
        {"model": lambda t, x, k: -k * x, "start": 1, "params": {"k": np.arange(1000)}},
        {"model": "x' = -k*x; k = 1; start x = 1", "steps": 9, "params": {"k": np.arange(300)}},
        {"model": "examples/ou.sde", "steps": 3, "paths": 5},
        {"model": lambda t, x: -x, "diffusion": 1, "steps": 9, "start": np.ones((50, 2, 2)), "opaque": True},
    ],
)
def test_any_executor_gives_the_same_bits(run):
    with ThreadPoolExecutor(2) as executor:
        assert_same(itoflow.solve(to=1, executor=executor, **run), itoflow.solve(to=1, **run))


def test_a_dask_cluster_gives_the_same_bits_when_a_worker_is_killed():
    run = {"model": "examples/heston.sde", "to": 1, "steps": 3000, "paths": 300_000}
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster, Client(cluster) as client:
        victim, killed = next(iter(client.run(os.getpid).values())), threading.Event()

        def kill_midway():
            while sum(len(keys) for keys in client.has_what().values()) < 10:
                time.sleep(0.01)
            os.kill(victim, signal.SIGKILL)
            killed.set()

        threading.Thread(target=kill_midway, daemon=True).start()
        spread = itoflow.solve(executor=client, **run)
        assert killed.is_set()
    assert_same(spread, itoflow.solve(**run))
