"""The original segmentation model, rebuilt as three faster parts with the same weights.

filters       The sinc filters are linear, so they run once for all windows that share samples.
              Of each three outputs only the maximum and the minimum are kept: from those, the
              pooled magnitude follows exactly for any window's gain and offset. This part is
              the frequency responses for `filter_bank.py`; the others are ONNX graphs.
convolutions  The rest of SincNet, for one window.
recurrent     The LSTMs, with 8-bit weights, and the classifier, for a batch of windows.
"""

import io
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from floorholder.segmentation.filter_bank import compute_frequency_responses

Weights = dict[str, NDArray[Any]]

_HEADER = '<ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]>'
_LSTM_BIASES = (783, 826, 869, 912)  # the original tensor names; the two matrices follow each


def build_graphs(model_path: Path) -> dict[str, bytes]:
    initializers = onnx.load(model_path).graph.initializer
    weights = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in initializers}
    sinc = weights["/sincnet/conv1d.0/Concat_2_output_0"]
    return {
        "filters": _build_filters(sinc),
        "convolutions": _build_convolutions(weights, sinc.sum(axis=2, keepdims=True)),
        "recurrent": _build_recurrent(weights),
    }


def _serialize_graph(text: str, weights: Weights) -> bytes:
    model = onnx.parser.parse_model(_HEADER + text)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(w, n) for n, w in weights.items())
    serialized: bytes = model.SerializeToString()
    return serialized


def _build_filters(sinc: NDArray[Any]) -> bytes:
    """[80, 1, 251] -> an .npy file of the frequency responses."""
    np.save(file := io.BytesIO(), compute_frequency_responses(sinc[:, 0]))
    return file.getvalue()


def _build_convolutions(weights: Weights, filter_sums: NDArray[Any]) -> bytes:
    """The tensors have a height of 1, as only 2-D convolutions get onnxruntime's fast kernels."""
    text = """
    convolutions (float[1, 80, 1, M] high, float[1, 80, 1, M] low, float mean, float deviation)
            => (float[1, 60, 1, F] output) {
        gain = Div(wav_norm1d_weight, deviation)
        bias = Div(wav_norm1d_bias, gain)
        shift = Sub(bias, mean)
        offset = Mul(sums, shift)
        negated_offset = Neg(offset)
        positive_peak = Add(high, offset)
        negative_peak = Sub(negated_offset, low)
        peak = Max(positive_peak, negative_peak)
        pooled0 = Mul(peak, gain)
    """
    for layer in range(3):
        if layer:
            text += f"""
            convolved{layer} = Conv(active{layer - 1}, conv1d_{layer}_weight, conv1d_{layer}_bias)
            pooled{layer} = MaxPool<kernel_shape = [1, 3], strides = [1, 3]>(convolved{layer})"""
        text += f"""
        normal{layer} = InstanceNormalization(
            pooled{layer}, norm1d_{layer}_weight, norm1d_{layer}_bias)
        {"output" if layer == 2 else f"active{layer}"} = LeakyRelu(normal{layer})"""
    initializers = {
        name.removeprefix("sincnet.").replace(".", "_"): (
            value[:, :, None] if value.ndim == 3 else value
        )
        for name, value in weights.items()
        if name.startswith("sincnet.")
    }
    return _serialize_graph(text + "}", {"sums": filter_sums, **initializers})


def _build_recurrent(weights: Weights) -> bytes:
    text = "recurrent (float[F, B, 60] x0) => (float[F, B, 7] log_posteriors) {"
    initializers: Weights = {
        "joined": np.array([0, 0, -1], np.int64),
        "zero": np.zeros((2, 512), np.int8),
    }
    for n, tensor_id in enumerate(_LSTM_BIASES):
        initializers[f"b{n}"] = weights[f"onnx::LSTM_{tensor_id}"]
        initializers[f"w{n}"], initializers[f"w_scale{n}"] = _quantize_weights(
            weights[f"onnx::LSTM_{tensor_id + 1}"]
        )
        initializers[f"r{n}"], initializers[f"r_scale{n}"] = _quantize_weights(
            weights[f"onnx::LSTM_{tensor_id + 2}"]
        )
        text += f"""
        both{n} = com.microsoft.DynamicQuantizeLSTM<direction = "bidirectional", hidden_size = 128>(
            x{n}, w{n}, r{n}, b{n}, "", "", "", "", w_scale{n}, zero, r_scale{n}, zero)
        paired{n} = Transpose<perm = [0, 2, 1, 3]>(both{n})
        x{n + 1} = Reshape(paired{n}, joined)"""
    for n, layer in enumerate(("linear.0", "linear.1", "classifier"), start=4):
        initializers[f"w{n}"], initializers[f"b{n}"] = (
            weights[f"onnx::MatMul_{911 + n}"],
            weights[f"{layer}.bias"],
        )
        text += f"""
        product{n} = MatMul(x{n}, w{n})
        sum{n} = Add(product{n}, b{n})
        """
        text += f"x{n + 1} = LeakyRelu(sum{n})" if n < 6 else "log_posteriors = LogSoftmax(sum6) }"
    return _serialize_graph(text, initializers)


def _quantize_weights(matrices: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """[2, outputs, inputs] -> integers [2, inputs, outputs] and a scale for each output.

    Seven bits, because the 8-bit product saturates on processors without VNNI.
    """
    scales = np.abs(matrices).max(axis=2) / 64
    return np.rint(matrices / scales[..., None]).astype(np.int8).transpose(0, 2, 1), scales
