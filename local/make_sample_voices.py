#!/usr/bin/env python3
"""Make the few seconds of speech on which a voice model is checked and centered as it loads.

Reads data/demo/train. Writes steps/floorholder/shipped/sample_voices.opus.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile

from floorholder.audio.reading import read_mono
from floorholder.common.arrays import FRAME_SHIFT, SAMPLE_RATE, find_runs
from floorholder.common.console import Parser, run_program
from floorholder.embedding.validation import CLIPS_PER_VOICE, SAMPLE_FRAMES
from floorholder.hmm.min_speakers import compute_single_speaker_mask
from floorholder.shipped import SAMPLE_VOICES
from floorholder.turns import speakers_of, turns_to_activity
from libs.corpora.corpus import AUDIO_FORMATS, read_corpus


def main() -> None:
    Parser(description=__doc__).parse_args()
    corpus = read_corpus(Path(__file__).resolve().parents[1] / "data" / "demo" / "train")
    clips = defaultdict(list)
    for name, turns in corpus.reference.items():
        samples, voices = read_mono(corpus.audio[name]), speakers_of(turns)
        single_speaker_mask = compute_single_speaker_mask(
            turns_to_activity(turns, voices, len(samples) // FRAME_SHIFT)
        )
        for voice, mask in zip(voices, single_speaker_mask.T, strict=True):
            # One clip a meeting, so that each is from another room.
            for start in [a for a, b in find_runs(mask) if b - a >= 2 * SAMPLE_FRAMES][:1]:
                clip = samples[start * FRAME_SHIFT :][: SAMPLE_FRAMES * FRAME_SHIFT]
                clips[voice].append(clip * (0.05 / clip.std()))
    complete = [
        voice_clips[:CLIPS_PER_VOICE]
        for voice_clips in clips.values()
        if len(voice_clips) >= CLIPS_PER_VOICE
    ]
    chosen = [clip for voice_clips in complete for clip in voice_clips]
    soundfile.write(SAMPLE_VOICES, np.concatenate(chosen), SAMPLE_RATE, **AUDIO_FORMATS["opus"])


if __name__ == "__main__":
    sys.exit(run_program(main))
