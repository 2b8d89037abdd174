"""Static int8 quantisation of an exported network: twice as fast, and a quarter of the size."""

import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace

import onnx

from floorholder.common.arrays import Floats
from floorholder.embedding.extractor import EmbeddingNetwork


def quantize_network(network: Path, target: Path, batches: Iterable[Floats]) -> None:
    """Calibrate each layer's activation range on `batches` of mel power [B, T, MEL_BINS]."""
    # Imported late: floorholder.common.onnx_session must turn its telemetry off first.
    import onnxruntime
    from onnxruntime import quantization

    feeds = ({EmbeddingNetwork.INPUT: power[None]} for batch in batches for power in batch)
    with tempfile.TemporaryDirectory() as directory:
        # onnxruntime folds each batch normalisation into its convolution.
        options, folded = onnxruntime.SessionOptions(), f"{directory}/folded.onnx"
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = folded
        onnxruntime.InferenceSession(network, options)
        # Nodes outside any layer process linear power, whose dynamic range exceeds 8 bits.
        excluded_nodes = [
            node.name for node in onnx.load(folded).graph.node if node.name.count("/") < 2
        ]
        logging.disable(logging.WARNING)  # it advises the folding that is done above
        try:
            quantization.quantize_static(
                folded,
                target,
                SimpleNamespace(get_next=lambda: next(feeds, None)),
                quantization.QuantFormat.QOperator,
                ["Conv", "Add", "Relu"],
                per_channel=True,
                reduce_range=True,  # 7-bit weights: 8-bit products saturate without VNNI
                activation_type=quantization.QuantType.QUInt8,
                nodes_to_exclude=excluded_nodes,
            )
        finally:
            logging.disable(logging.NOTSET)
