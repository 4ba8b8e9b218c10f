"""Forks, and exits while a daemon thread is at work. Each test has an interpreter of its own."""

import subprocess
import sys

import pytest

PRELUDE = """
import multiprocessing, threading, time
import numpy as np
import itoflow

OU = "dx = -x*dt + dW; start x = 1"
"""


def run(script, folder):
    done = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", PRELUDE + script, folder], capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, "")


def test_everything_parallel_works_in_a_child_and_a_grandchild(tmp_path):
    script = """
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

def work(_=None):
    sol = itoflow.solve(OU, 1, steps=4, paths=1000)
    with ThreadPoolExecutor(1) as executor:
        spread = itoflow.solve(OU, 1, steps=4, paths=1000, executor=executor)
    itoflow.solve(OU, 1, steps=4, paths=3, out=sys.argv[1] + "/a.csv")
    itoflow.solve(OU, 1, steps=2, paths=300).plot().save(sys.argv[1] + "/a.gif")
    return [
        sol.stats["x"].mean[0],
        spread.stats["x"].mean[0],
        itoflow.solve(OU, 1, steps=1e5, paths=200).final[0, 0],
        itoflow.solve(OU, 1, paths=100, threads=2).final[0, 0],
        itoflow.langevin(to=1, steps=4, paths=5000).mixing.modes[0].share,
        itoflow.train(width=8, steps=2)(0.5, [[0.0, 0.0]])[0, 0],
        itoflow.converge(OU, 1, methods="euler", levels=3, paths=500).methods[0].strong_order.value,
    ]

def in_child(function):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(function).result()

def twice():
    return work(), in_child(work)

right = work()
assert in_child(twice) == (right, right)
"""
    run(script, tmp_path)


def test_a_fork_while_another_thread_compiles_and_runs(tmp_path):
    script = """
def model(k):
    return ";".join(f"dx{j} = sin({k}*x{(j + 1) % 60})*dt + dW; start x{j} = 1" for j in range(60))

def solve(k):
    return itoflow.solve(model(k), 1, steps=2, paths=300).final[0, 0]

threading.Thread(target=itoflow.solve, args=(OU, 1), kwargs={"steps": 1e10, "paths": 1}, daemon=True).start()
for k in range(1, 6):
    thread = threading.Thread(target=solve, args=(k,))
    thread.start()
    time.sleep(0.004 * k)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(solve, (k,)).get(30) == solve(k)
"""
    run(script, tmp_path)


@pytest.mark.parametrize(
    "call",
    [
        "itoflow.solve(lambda t, x: -x, 1, steps=1e9, start=np.ones((1000, 2)), opaque=True)",
        "itoflow.solve(lambda t, x: time.sleep(0.001) or -x, 1, steps=1e9, start=1.0, opaque=True)",
        "itoflow.solve(OU, 1, steps=1e10, paths=1)",
        "itoflow.solve(OU, 1, steps=1e9, paths=1000)",
        "itoflow.check(lambda drift, sigma, t, x, h, rng: x + drift(t, x) * h + rng.random(x.shape))",
        "itoflow.audit(lambda t, x: -x)",
    ],
)
def test_python_exits_quietly_while_a_daemon_thread_works(call, tmp_path):
    script = f"""
def work():
    while True:
        {call}

class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)  # lets the thread wake up while the interpreter is being taken down

import sys
sys.slow = Slow()
threading.Thread(target=work, daemon=True).start()
time.sleep(0.3)
"""
    run(script, tmp_path)
