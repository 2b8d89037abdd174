#!/usr/bin/env python3
"""Train the embedding network, on a GPU if there is one. Needs the `train` extra.

VOICES is a Kaldi data directory with utt2spk, or a directory with one audio file per speaker and an
optional speakers.tsv that marks them train or tune. A quarter of the speakers with 8 s or more are
held out for fit_back_end.py. Run the same command again to resume from the last checkpoint.
MODEL is quantised to 8 bits; float.onnx beside the checkpoints is not.
"""

import logging
import sys
from itertools import chain
from pathlib import Path

import numpy as np

from floorholder.common.console import Parser, run_program
from floorholder.common.errors import InputError
from libs.simulation.acoustic_environment import AcousticEnvironment
from libs.simulation.speech_loading import memory_map_speech, read_speech
from libs.training import embedding
from libs.training.examples import SPEEDS, ExampleGenerator
from libs.training.network import export_network
from libs.training.quantization import quantize_network

CLIPS_PER_SPEAKER, CLIP_STEPS, MAX_VALIDATION_SPEAKERS = 8, 19, 200
CALIBRATION_EXAMPLES = 256

logger = logging.getLogger(__name__)


def main() -> None:
    parser = Parser(description=__doc__)
    add = parser.add_argument
    add("voices", metavar="VOICES", type=Path)
    add("noises", metavar="NOISES", type=Path, help="background noises")
    add("model", metavar="MODEL", type=Path, help="the ONNX file to write")
    directory_options = {"metavar": "DIR", "type": Path, "nargs": "+", "default": []}
    add("--more-voices", **directory_options, help="like VOICES, but none is held out")  # type: ignore[arg-type]
    add("--sounds", **directory_options, help="music and other sounds that are not speech")  # type: ignore[arg-type]
    add("--rooms", **directory_options, help="measured impulse responses")  # type: ignore[arg-type]
    add("--start", metavar="FILE", type=Path, help="a float.onnx to fine-tune")
    add("--checkpoints", metavar="DIR", type=Path, help="default: MODEL.training")
    add("--steps", type=int, default=10000)
    add("--batch", type=int, default=32, help="examples of 3.2 s in a step")
    add("--nj", type=int, default=0, help="processes that make examples; a GPU needs many")
    add("--seed", type=int, default=0)
    arguments = parser.parse_args()

    directory = arguments.checkpoints or Path(f"{arguments.model}.training")
    directory.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(arguments.seed)
    environment = AcousticEnvironment.read(
        rng, [arguments.noises], arguments.sounds, arguments.rooms
    )
    extra_voices = map(read_speech, arguments.more_voices)
    training_speech = chain(read_speech(arguments.voices, partition="network"), *extra_voices)
    training_voices = memory_map_speech(training_speech, directory / "train.f16")
    examples = ExampleGenerator(training_voices, environment, arguments.batch, arguments.seed)
    validation_speech = read_speech(arguments.voices, partition="back end")
    validation_voices = memory_map_speech(validation_speech, directory / "validation.f16")
    if len(validation_voices) < 2:
        raise InputError(f"{arguments.voices}: too few speakers with 8 s of speech to hold out 2")
    validation, activity = (
        ExampleGenerator(validation_voices, environment, 0, 0),
        np.ones((1, CLIP_STEPS), bool),
    )
    clips = [
        np.array(
            [validation.render_example(rng, speaker, activity) for _ in range(CLIPS_PER_SPEAKER)]
        )
        for speaker in len(SPEEDS)
        * np.arange(len(validation_voices))[:MAX_VALIDATION_SPEAKERS, None]
    ]
    logger.info("%d training voices, %d held out", len(training_voices), len(validation_voices))

    trainer = embedding.Trainer(examples, directory / "checkpoint.pt", arguments.start)
    for network in trainer.train(arguments.steps, arguments.nj):
        vectors = np.array(
            [embedding.embed_clips(network, speaker_clips).numpy() for speaker_clips in clips]
        )
        logger.info("held-out equal error rate %.2f%%", embedding.compute_validation_eer(vectors))
        export_network(network, directory / "float.onnx")
    arguments.model.parent.mkdir(parents=True, exist_ok=True)
    batches = (
        examples[index].power for index in range(-(-CALIBRATION_EXAMPLES // arguments.batch))
    )
    # MODEL is written last, so that an interrupted run does not replace it.
    quantize_network(directory / "float.onnx", arguments.model, batches)


if __name__ == "__main__":
    sys.exit(run_program(main))
