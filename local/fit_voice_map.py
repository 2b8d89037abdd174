#!/usr/bin/env python3
"""Fit the matrix that turns an earlier network's embeddings into the shipped one's.

With it, voices that were enrolled with the EARLIER network stay usable. It is fitted
on the speech of VOICES, with noise, and half of it in rooms.
"""

import sys
from itertools import chain
from pathlib import Path

import numpy as np
from scipy import signal

from floorholder.common.arrays import FRAME_SHIFT, STRIDE, Floats, normalize_l2
from floorholder.common.console import Parser, run_program
from floorholder.config.settings import Settings
from floorholder.dsp import mfcc
from floorholder.embedding.extractor import Excerpt
from floorholder.models.voice_model import load_extractor, select_voice_model
from libs.simulation import augmentation
from libs.simulation.acoustic_environment import AcousticEnvironment
from libs.simulation.speech_loading import read_speech

CLIP_STEPS = 64
_IMPOSTOR_QUANTILE = 0.998  # near the identification threshold


def fit_voice_map(old: Floats, new: Floats) -> tuple[Floats, float]:
    """A matrix [D, E] and a gain, from unit vectors `old` [N, D] and `new` [N, E] of N speakers.

    matrix = S(old, 0.02)^-1 old' new S(new, 1)^-1, with S(X, r) = X'X + r N I / width: ridge
    regression, then whitening, which attenuates the directions that many speakers share. The gain
    matches the impostor scores' _IMPOSTOR_QUANTILE to that of `new`.
    """

    def compute_scatter(vectors: Floats, ridge: float) -> Floats:
        width = vectors.shape[1]
        return np.asarray(vectors.T @ vectors + ridge * len(vectors) * np.eye(width) / width)

    def compute_impostor_score(enrolled: Floats) -> float:
        return float(
            np.quantile((enrolled @ new.T)[~np.eye(len(new), dtype=bool)], _IMPOSTOR_QUANTILE)
        )

    matrix = np.linalg.solve(compute_scatter(old, 0.02), old.T @ new) @ np.linalg.inv(
        compute_scatter(new, 1)
    )
    return matrix.astype(np.float16), compute_impostor_score(new) / compute_impostor_score(
        normalize_l2(old @ matrix)
    )


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("earlier", metavar="EARLIER", help="an ONNX file")
    parser.add_argument("noises", metavar="NOISES", type=Path)
    parser.add_argument("voices", metavar="VOICES", type=Path, nargs="+")
    parser.add_argument("out", metavar="OUT", type=Path, help="the .npz file to write")
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    names = arguments.earlier, "small"
    networks = [load_extractor(select_voice_model(Settings(voice_model=name))) for name in names]
    environment, length = (
        AcousticEnvironment.read(rng, [arguments.noises]),
        CLIP_STEPS * STRIDE * FRAME_SHIFT,
    )
    pairs = []
    for voice in chain(*map(read_speech, arguments.voices)):
        samples = augmentation.draw_excerpt(rng, voice, length)
        if rng.random() < 0.5:
            samples = signal.fftconvolve(samples, environment.draw_room(rng)[0])[:length]
        samples += environment.draw_noise(rng, length) * augmentation.draw_gain(rng, -45, -15)
        power = mfcc.compute_power_spectrum(mfcc.cut_centered_frames(samples * 1000))[0]
        pairs.append([network(Excerpt(samples, power, tuple)).sum(axis=0) for network in networks])
    old, new = (normalize_l2(np.array(vectors)) for vectors in zip(*pairs, strict=True))
    matrix, gain = fit_voice_map(old, new)
    np.savez(arguments.out, matrix=matrix, gain=gain)


if __name__ == "__main__":
    sys.exit(run_program(main))
