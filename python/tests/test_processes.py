"""Forks, and exits while a daemon thread is at work. Each test has an interpreter of its own."""

import subprocess
import sys

import numpy as np
import onnx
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


def test_large_files_and_onnx_networks_work_in_a_child(tmp_path):
    weights = onnx.numpy_helper.from_array(np.eye(300, dtype=np.float32), "w")
    # Folding the first product and packing its result are both parallel work.
    nodes = [
        onnx.helper.make_node("MatMul", ["w", "w"], ["squared"]),
        onnx.helper.make_node("MatMul", ["x", "squared"], ["product"]),
        onnx.helper.make_node("Sub", ["t", "product"], ["v"]),
    ]
    t, x, v = (
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["n", width])
        for name, width in [("t", 1), ("x", 300), ("v", 300)]
    )
    graph = onnx.helper.make_graph(nodes, "decay", [t, x], [v], [weights])
    model = onnx.helper.make_model(graph, ir_version=9, opset_imports=[onnx.helper.make_opsetid("", 18)])
    onnx.save(model, tmp_path / "decay.onnx")
    (tmp_path / "big.csv").write_text("0.123456789,1.23456789\n9.87654321,0.987654321\n" * 100_000)
    script = """
import sys

def work():
    assert itoflow.Target(sys.argv[1] + "/big.csv").sample(5000).max() == 9.87654321
    for flow in (inherited, itoflow.Flow(sys.argv[1] + "/decay.onnx")):
        assert (flow(0.5, np.ones((200, 300))) == -0.5).all()
        assert (itoflow.sample(flow, start=np.ones((2, 300)), steps=1, method="euler").final == 0).all()

inherited = itoflow.Flow(sys.argv[1] + "/decay.onnx")
work()
with multiprocessing.get_context("fork").Pool(1) as pool:
    pool.apply_async(work).get(60)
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
