"""Writes the tiny ONNX networks that the command's tests read. Each has the velocity t - x."""

from pathlib import Path

import onnx
from onnx import TensorProto, helper

Shape = list[int | str]


def write(name: str, inputs: dict[str, Shape], t: str = "t", x: str = "x", last: str = "Identity") -> None:
    """`t` and `x` name the inputs that have those roles, and `last` is an operator on the velocity."""
    declared = [helper.make_tensor_value_info(key, TensorProto.FLOAT, shape) for key, shape in inputs.items()]
    nodes = [helper.make_node("Sub", [t, x], ["gap"]), helper.make_node(last, ["gap"], ["v"])]
    graph = helper.make_graph(nodes, name, declared, [helper.make_tensor_value_info("v", TensorProto.FLOAT, None)])
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])
    onnx.save(model, Path(__file__).parent.parent / f"crates/cli/tests/data/{name}.onnx")


write("decay", {"t": ["n", 1], "x": ["n", 3]})
write("fixed-batch", {"t": [16, 1], "x": [16, 3]})
write("transposed", {"t": ["n", 1], "x": ["n", 3]}, last="Transpose")
write("time-first", {"time": ["n", 1], "y": ["n", 1]}, t="time", x="y")
write("time-last", {"x_t": ["n", 1], "input_T": ["n", 1]}, t="input_T", x="x_t")
write("told-by-shape", {"a": [1], "b": ["n", 1]}, t="a", x="b")
write("ambiguous", {"a": ["n", 1], "b": ["n", 1]}, t="a", x="b")
