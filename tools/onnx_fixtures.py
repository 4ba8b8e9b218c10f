"""Writes the tiny ONNX networks that the command's tests read. Each has the velocity t - x."""

from pathlib import Path

import onnx
from onnx import TensorProto, helper

Shape = list[int | str]


def write(name: str, x: Shape, t: Shape, last: str = "Identity") -> None:
    inputs = [helper.make_tensor_value_info(key, TensorProto.FLOAT, shape) for key, shape in (("t", t), ("x", x))]
    nodes = [helper.make_node("Sub", ["t", "x"], ["gap"]), helper.make_node(last, ["gap"], ["v"])]
    graph = helper.make_graph(nodes, name, inputs, [helper.make_tensor_value_info("v", TensorProto.FLOAT, None)])
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])
    onnx.save(model, Path(__file__).parent.parent / f"crates/cli/tests/data/{name}.onnx")


write("decay", ["n", 3], ["n", 1])
write("fixed-batch", [16, 3], [16, 1])
write("transposed", ["n", 3], ["n", 1], "Transpose")
