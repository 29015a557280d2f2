"""Build an ONNX graph of the Whisper encoder from its weights, without PyTorch."""

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

_HEAD_SIZE = 64
_CONTRIB_DOMAIN = "com.microsoft"  # ONNX Runtime's fused operators
_OPSET_VERSION = 17
_IR_VERSION = 8


class _GraphBuilder:
    """Accumulates nodes and initializers. Each `add_*` method returns its output tensor's name."""

    def __init__(self, load_tensor: Callable[[str], np.ndarray]) -> None:
        self._load_tensor = load_tensor
        self.nodes: list[NodeProto] = []
        self.initializers: list[TensorProto] = []

    def add_node(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        """Append `operator`. Each of `inputs` is a tensor name or an initializer's value."""
        output_name = f"node{len(self.nodes)}"
        input_names = []
        for index, value in enumerate(inputs):
            if isinstance(value, str):
                input_names.append(value)
            else:
                input_names.append(f"{output_name}_{index}")
                self.initializers.append(numpy_helper.from_array(value, input_names[-1]))
        self.nodes.append(helper.make_node(operator, input_names, [output_name], **attributes))
        return output_name

    def add_module(self, operator: str, hidden: str, module: str, **attributes: Any) -> str:
        """Apply `operator` to `hidden`, with the weight and bias of the checkpoint's `module`."""
        weight = self._load_tensor(f"{module}.weight")
        bias = self._load_tensor(f"{module}.bias")
        return self.add_node(operator, hidden, weight, bias, **attributes)

    def add_linear(self, hidden: str, module: str, *, has_bias: bool = True) -> str:
        product = self.add_node("MatMul", hidden, self._load_tensor(f"{module}.weight").T)
        if not has_bias:
            return product
        return self.add_node("Add", product, self._load_tensor(f"{module}.bias"))

    def add_gelu(self, hidden: str) -> str:
        return self.add_node("Gelu", hidden, domain=_CONTRIB_DOMAIN)

    def add_transformer_layer(self, hidden: str, module: str, head_count: int) -> str:
        """Append pre-norm residual self-attention and feed-forward blocks."""
        normalized = self.add_module("LayerNormalization", hidden, f"{module}.self_attn_layer_norm")
        query = self.add_linear(normalized, f"{module}.self_attn.q_proj")
        key = self.add_linear(normalized, f"{module}.self_attn.k_proj", has_bias=False)
        value = self.add_linear(normalized, f"{module}.self_attn.v_proj")
        context = self.add_node(
            "MultiHeadAttention", query, key, value, domain=_CONTRIB_DOMAIN, num_heads=head_count
        )
        attention_output = self.add_linear(context, f"{module}.self_attn.out_proj")
        hidden = self.add_node("Add", hidden, attention_output)
        normalized = self.add_module("LayerNormalization", hidden, f"{module}.final_layer_norm")
        intermediate = self.add_gelu(self.add_linear(normalized, f"{module}.fc1"))
        return self.add_node("Add", hidden, self.add_linear(intermediate, f"{module}.fc2"))


def build_graph(load_tensor: Callable[[str], np.ndarray], layers: tuple[int, ...]) -> ModelProto:
    """Build the encoder up to the last of `layers`.

    Parameters
    ----------
    load_tensor
        Returns a float32 tensor by its name within the Hugging Face encoder, such as
        "conv1.weight".
    layers
        The 1-based numbers of the layers to output.

    Returns
    -------
    ModelProto
        Maps the input "mel", (1, n_bands, n_frames), to the layer-normalized outputs of `layers`,
        (1, ceil(n_frames / 2), len(layers) * hidden_size).
    """
    builder = _GraphBuilder(load_tensor)
    position_table = load_tensor("embed_positions.weight")
    hidden_size = position_table.shape[1]
    hidden = builder.add_gelu(builder.add_module("Conv", "mel", "conv1", pads=[1, 1]))
    hidden = builder.add_gelu(builder.add_module("Conv", hidden, "conv2", pads=[1, 1], strides=[2]))
    hidden = builder.add_node("Transpose", hidden, perm=[0, 2, 1])
    frame_count = builder.add_node("Shape", hidden, start=1, end=2)
    positions = builder.add_node("Slice", position_table, np.zeros(1, np.int64), frame_count)
    hidden = builder.add_node("Add", hidden, positions)
    unit_scale = np.ones(hidden_size, np.float32)
    layer_outputs = []
    for index in range(max(layers)):
        hidden = builder.add_transformer_layer(hidden, f"layers.{index}", hidden_size // _HEAD_SIZE)
        if index + 1 in layers:
            layer_outputs.append(builder.add_node("LayerNormalization", hidden, unit_scale))
    output_name = builder.add_node("Concat", *layer_outputs, axis=2)
    graph = helper.make_graph(
        builder.nodes,
        "encoder",
        [helper.make_tensor_value_info("mel", TensorProto.FLOAT, [1, "bands", "frames"])],
        [helper.make_tensor_value_info(output_name, TensorProto.FLOAT, None)],
        builder.initializers,
    )
    opsets = [helper.make_opsetid("", _OPSET_VERSION), helper.make_opsetid(_CONTRIB_DOMAIN, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
