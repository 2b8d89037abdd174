"""A small substitute for `large`, with its input and metadata, fitted on the demo's speakers."""

from functools import cache

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from dialogue import DEMO
from floorholder.audio.reading import read_mono
from floorholder.common.arrays import FRAME_SHIFT, find_runs
from floorholder.dsp import mfcc
from floorholder.embedding.validation import SAMPLE_FRAMES
from floorholder.hmm.min_speakers import compute_single_speaker_mask
from floorholder.turns import speakers_of, turns_to_activity
from libs.corpora.corpus import read_corpus

DIMENSION = 7
"""One output for each voice of the demo."""
HIDDEN_UNITS = 768


@cache
def fit_weights() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Random features of the filter banks, and a ridge regression from their means to the voice."""
    projection = np.random.default_rng(0).normal(size=(80, HIDDEN_UNITS))
    projection = np.diff(projection, axis=0, prepend=0) / 10  # high-pass, to resolve harmonics
    corpus, features, labels = read_corpus(DEMO / "train"), [], []
    for name, turns in corpus.reference.items():
        samples, voices = read_mono(corpus.audio[name]), speakers_of(turns)
        fbank = (
            mfcc.compute_log_mel(
                mfcc.compute_power_spectrum(mfcc.cut_centered_frames(samples))[0], 80
            )
            @ projection
        )
        single_speaker_mask = compute_single_speaker_mask(
            turns_to_activity(turns, voices, len(samples) // FRAME_SHIFT)
        )
        for voice, mask in zip(voices, single_speaker_mask.T, strict=True):
            for start, end in find_runs(mask):
                for first in range(start, end - SAMPLE_FRAMES, 10):
                    clip = fbank[first : first + SAMPLE_FRAMES]
                    features.append(np.tanh(abs(clip - clip.mean(axis=0))).mean(axis=0))
                    labels.append(voice)
    targets = np.eye(DIMENSION)[np.unique(labels, return_inverse=True)[1]] - 1 / DIMENSION
    mean = np.mean(features, axis=0)
    centered = np.array(features) - mean
    weights = np.linalg.solve(centered.T @ centered + np.eye(HIDDEN_UNITS), centered.T @ targets)
    return projection, mean, weights


def build_stand_in_model(input_node: str = "Identity") -> bytes:
    """Maps fbank [1, T, 80] to [1, DIMENSION], after the ONNX operator `input_node`."""
    names = "projection", "mean", "weights"
    constants = [
        numpy_helper.from_array(matrix.astype(np.float32), name)
        for name, matrix in zip(names, fit_weights(), strict=True)
    ]
    nodes = [
        helper.make_node(input_node, ["x"], ["bank"]),
        helper.make_node("MatMul", ["bank", "projection"], ["projected"]),
        helper.make_node("Abs", ["projected"], ["rectified"]),
        helper.make_node("Tanh", ["rectified"], ["hidden"]),
        helper.make_node("ReduceMean", ["hidden"], ["pooled"], axes=[1], keepdims=0),
        helper.make_node("Sub", ["pooled", "mean"], ["centered"]),
        helper.make_node("MatMul", ["centered", "weights"], ["embedding"]),
    ]
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, "frames", 80])]
    outputs = [helper.make_tensor_value_info("embedding", TensorProto.FLOAT, None)]
    graph = helper.make_graph(nodes, "stand_in", inputs, outputs, constants)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    helper.set_model_props(model, {"framework": "3d-speaker", "normalize_samples": "1"})
    return model.SerializeToString()
