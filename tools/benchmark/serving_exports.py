"""Writes the published weights in the formats that jute's peers read: ONNX and GGUF."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


def read_decoder(folder: Path) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The configuration, and the bfloat16 weights as float32 under short names."""
    import safetensors

    weights = {}
    for name, tensor in safetensors.deserialize((folder / "model.safetensors").read_bytes()):
        bits = np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16
        weights[name.removeprefix("model.").removesuffix(".weight")] = bits.view(np.float32).reshape(tensor["shape"])
    return json.loads((folder / "config.json").read_bytes()), weights


def decoder_onnx(folder: Path, target: Path, room: int, int8: bool) -> None:
    """The decoder with ONNX Runtime's fused operators, which OpenVINO reads too. int8 has a scale per 32 weights."""
    import onnx
    from onnx import TensorProto, helper, numpy_helper

    config, weights = read_decoder(folder)
    heads, groups = config["num_attention_heads"], config["num_key_value_heads"]
    width = config["hidden_size"] // heads
    nodes: list[Any] = []
    constants: list[Any] = []

    def constant(array: NDArray[Any]) -> str:
        constants.append(numpy_helper.from_array(np.ascontiguousarray(array), f"c{len(constants)}"))
        return str(constants[-1].name)

    def node(kind: str, *inputs: str, outputs: tuple[str, ...] = (), **attributes: Any) -> str:
        outputs = outputs or (f"v{len(nodes)}",)
        nodes.append(helper.make_node(kind, inputs, outputs, **attributes))
        return outputs[0]

    def dense(x: str, *names: str) -> str:
        weight = np.vstack([weights[name] for name in names])
        if not int8:
            return node("MatMul", x, constant(weight.T))
        blocks = weight.reshape(len(weight), -1, 32)
        scales = np.abs(blocks).max(2, keepdims=True) / 127 + np.float32(1e-20)
        packed = (np.rint(blocks / scales) + 128).astype(np.uint8)
        sizes = {"N": weight.shape[0], "K": weight.shape[1], "bits": 8, "block_size": 32, "accuracy_level": 4}
        return node("MatMulNBits", x, constant(packed), constant(scales[..., 0]), domain="com.microsoft", **sizes)

    def norm(x: str, name: str) -> str:
        return node("SimplifiedLayerNormalization", x, constant(weights[name]), axis=-1, epsilon=config["rms_norm_eps"])

    angles = np.arange(room)[:, None] * float(config["rope_theta"]) ** (-np.arange(0, width, 2) / width)
    tables = constant(np.cos(angles).astype(np.float32)), constant(np.sin(angles).astype(np.float32))
    x = node("Gather", constant(weights["embed_tokens"]), "ids")
    parts = [f"{kind}{layer}" for layer in range(config["num_hidden_layers"]) for kind in "kv"]
    for layer in range(config["num_hidden_layers"]):
        name = f"layers.{layer}"
        packed = dense(norm(x, f"{name}.input_layernorm"), *(f"{name}.self_attn.{part}_proj" for part in "qkv"))
        mixed = node(
            "GroupQueryAttention",
            *(packed, "", "", f"past_k{layer}", f"past_v{layer}", "last", "total", *tables),
            outputs=(f"mixed{layer}", f"next_k{layer}", f"next_v{layer}"),
            domain="com.microsoft",
            num_heads=heads,
            kv_num_heads=groups,
            do_rotary=1,
        )
        x = node("Add", x, dense(mixed, f"{name}.self_attn.o_proj"))
        y = norm(x, f"{name}.post_attention_layernorm")
        gate = dense(y, f"{name}.mlp.gate_proj")
        hidden = node("Mul", node("Mul", gate, node("Sigmoid", gate)), dense(y, f"{name}.mlp.up_proj"))
        x = node("Add", x, dense(hidden, f"{name}.mlp.down_proj"))
    final = node("Gather", x, constant(np.array([-1])), axis=1)
    node("Identity", dense(norm(final, "norm"), "embed_tokens"), outputs=("scores",))

    value, real = helper.make_tensor_value_info, TensorProto.FLOAT
    inputs = [
        value("ids", TensorProto.INT64, [1, "count"]),
        value("last", TensorProto.INT32, [1]),
        value("total", TensorProto.INT32, []),
        *(value(f"past_{part}", real, [1, groups, "past", width]) for part in parts),
    ]
    outputs = [
        value("scores", real, [1, 1, config["vocab_size"]]),
        *(value(f"next_{part}", real, [1, groups, "next", width]) for part in parts),
    ]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, "decoder", inputs, outputs, constants)
    target.with_suffix(".data").unlink(missing_ok=True)
    model = helper.make_model(graph, opset_imports=opsets, ir_version=9)
    onnx.save(model, target, save_as_external_data=True, location=target.with_suffix(".data").name)


def decoder_gguf(folder: Path, target: Path, kind: str) -> None:
    """`kind` is F32, F16, Q8_0 or Q4_0."""
    import gguf

    config, weights = read_decoder(folder)
    heads, groups = config["num_attention_heads"], config["num_key_value_heads"]
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(groups)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())["model"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(tokenizer["vocab"], key=tokenizer["vocab"].get))
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weight in weights.items():
        if name.endswith(("q_proj", "k_proj")):  # llama.cpp rotates neighbours, where the checkpoint rotates halves.
            count = heads if name.endswith("q_proj") else groups
            weight = weight.reshape(count, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)
        dtype = gguf.GGMLQuantizationType[kind if weight.ndim == 2 else "F32"]
        writer.add_tensor(f"{names.get_name(f'model.{name}')}.weight", gguf.quantize(weight, dtype), raw_dtype=dtype)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def resnet_onnx(folder: Path, target: Path) -> None:
    """A ResNet of either kind of block, from its checkpoint's names alone."""
    import onnx
    from onnx import TensorProto, helper, numpy_helper
    from safetensors.numpy import load_file

    weights = {name: array for name, array in load_file(folder / "model.safetensors").items() if array.ndim > 0}
    nodes: list[Any] = []

    def node(kind: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(kind, inputs, [f"v{len(nodes)}"], **attributes))
        return str(nodes[-1].output[0])

    def convolved(x: str, conv: str, norm: str, stride: int) -> str:
        pads = [weights[f"{conv}.weight"].shape[2] // 2] * 4
        x = node("Conv", x, f"{conv}.weight", strides=[stride] * 2, pads=pads)
        return node(
            "BatchNormalization", x, *(f"{norm}.{p}" for p in ("weight", "bias", "running_mean", "running_var"))
        )

    x = node("Relu", convolved("image", "conv1", "bn1", 2))
    x = node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in sorted({name[:8] for name in weights if name.startswith("layer")}):
        stride = 2 if block.endswith(".0") and block != "layer1.0" else 1
        strides = [1, stride, 1] if f"{block}.conv3.weight" in weights else [stride, 1]
        y = x
        for number, step in enumerate(strides, 1):
            y = convolved(y if number == 1 else node("Relu", y), f"{block}.conv{number}", f"{block}.bn{number}", step)
        if f"{block}.downsample.0.weight" in weights:
            x = convolved(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = node("Relu", node("Add", x, y))
    x = node("Gemm", node("Flatten", node("GlobalAveragePool", x)), "fc.weight", "fc.bias", transB=1)
    value = helper.make_tensor_value_info
    ends = [value("image", TensorProto.FLOAT, [1, 3, 224, 224])], [value(x, TensorProto.FLOAT, [1, 1000])]
    graph = helper.make_graph(nodes, "resnet", *ends, [numpy_helper.from_array(a, name) for name, a in weights.items()])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), target)
