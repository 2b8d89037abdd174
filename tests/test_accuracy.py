"""The default system on the development corpora. docs/results.md has the figures."""

from functools import cache

import numpy as np
import pytest
from scipy import signal

import floorholder
from dialogue import ANN, BOB, find_dominant_speakers, make_dialogue
from floorholder.audio.reading import read_blocks, read_mono
from floorholder.common.scheduler import limit_blas_threads
from floorholder.config.settings import Settings
from floorholder.constraints.recording_constraints import Constraints
from floorholder.counting.counter import count_speakers
from floorholder.features.extraction import extract_features
from floorholder.hmm.decoding import find_speakers
from floorholder.models.loading import load_models
from floorholder.pipeline import stages
from floorholder.scoring.der import Errors, score_recording
from libs.corpora.corpus import read_corpus
from libs.measure.ablations import compute_segmenter_counts
from libs.simulation import augmentation


@cache
def compute_errors(directory):
    corpus, settings, constraints = read_corpus(directory), Settings(), Constraints()
    models = load_models(settings)
    errors = dict.fromkeys(["no CRF", "stage 4", "stage 5"], Errors())
    for name, reference in corpus.reference.items():
        with limit_blas_threads():
            features = extract_features(read_blocks(corpus.audio[name]), models.features, threads=2)
            counts = count_speakers(features, models.counter)
            before = find_speakers(features, counts, constraints, settings, models.decoder)
            after = stages.realign_speakers(before, models.roles, constraints)
            plain = find_speakers(
                features, compute_segmenter_counts(features), constraints, settings, models.decoder
            )
        outputs = [
            stages.build_diarization(
                name, features.num_samples, speakers, constraints, settings, models.decoder.back_end
            ).turns
            for speakers in (plain, before, after)
        ]
        for system, turns in zip(errors, outputs, strict=True):
            errors[system] += score_recording(reference, turns, corpus.uem[name])
    return errors


@pytest.mark.parametrize(
    ("corpus", "der", "confusion"), [("real", 19.5, 5), ("meetings", 9.5, 3), ("interviews", 14, 6)]
)
def test_errors_stay_low_and_realignment_adds_none(shared, segmenter_file, corpus, der, confusion):
    errors = compute_errors(shared / "data" / corpus)
    final = errors["stage 5"]
    assert final.der <= der
    assert final.to_percent(final.confusion) <= confusion
    assert final.der <= errors["stage 4"].der + 0.05


@pytest.mark.parametrize("corpus", ["real", "meetings", "interviews"])
def test_crf_does_not_increase_missed_speech_and_false_alarm(shared, segmenter_file, corpus):
    crf, plain = map(compute_errors(shared / "data" / corpus).get, ("stage 4", "no CRF"))
    assert crf.to_percent(crf.missed + crf.false_alarm - plain.missed - plain.false_alarm) < 0.2


def test_repeated_conversation_has_two_speakers(shared, segmenter_file):
    samples = read_mono(shared / "data" / "interviews" / "audio" / "SM_MF_LASTIK_001.flac")
    assert len(floorholder.diarize(np.tile(samples, 8), 16000).speakers) == 2


def test_noise_has_no_speakers_without_oracle_speech(shared, segmenter_file, tmp_path):
    noise_paths = [
        path for path in (shared / "data/noises").glob("*.opus") if "coffee" not in path.name
    ]
    results = list(floorholder.diarize_all(noise_paths))
    assert len(results) == 6 and not any(result.turns for result in results)
    (tmp_path / "given").write_text("SPEAKER birds 1 6 2 <NA> <NA> x <NA> <NA>\n")
    speech_result = floorholder.diarize(results[0].audio, speech=tmp_path / "given")
    assert [turn[:2] for turn in speech_result.turns] == [(6, 8)]


@pytest.mark.parametrize("change", ["quieter", "telephone", "higher"])
def test_channel_or_pitch_change_adds_no_speaker(segmenter_file, change):
    samples, _ = make_dialogue(ANN, BOB, ANN, BOB, seconds=5)
    first, rest = np.split(samples, [int(10.75 * 16000)])
    rest = {
        "quieter": lambda: rest / 4,
        "telephone": lambda: signal.resample_poly(signal.resample_poly(rest, 1, 2), 2, 1),
        "higher": lambda: (
            2 * np.resize(augmentation.change_voice(rest, 1, 1.08), len(rest))[:-12000]
        ),
    }[change]()
    result = floorholder.diarize(np.append(first, rest), 16000)
    assert find_dominant_speakers(result.turns, 4, seconds=5) == ["speaker1", "speaker2"] * 2
    assert len(result.speakers) == 2


def test_held_out_music_has_no_speaker(shared, segmenter_file):
    talk, _ = make_dialogue(ANN, BOB, seconds=5)
    for name in ("home", "purgatory-s-mansion", "wild-waters"):
        tune = read_mono(shared / f"data/sounds/music/{name}.opus")[320_000:][:320_000]
        result = floorholder.diarize(np.append(tune * 0.05 / tune.std(), talk), 16000)
        assert len(result.speakers) == 2 and result.turns[0].start > 19.5


def test_quiet_far_field_speech_is_detected(shared, segmenter_file):
    assert floorholder.diarize(read_corpus(shared / "data/real").audio["trn01"]).turns


def test_a_man_and_then_a_woman_are_two_speakers(shared, segmenter_file):
    paths = [
        next((shared / "data/voices/audio").glob(f"{name}.*")) for name in ("ls1272", "ls1462")
    ]
    samples = np.concatenate([read_mono(path)[: 12 * 16000] for path in paths])
    assert len(floorholder.diarize(samples, 16000).speakers) == 2


def test_given_speech_lowers_the_error_of_interviews(shared, segmenter_file):
    directory = shared / "data/interviews"
    corpus, errors = read_corpus(directory), Errors()
    for result in floorholder.diarize_all(corpus.audio.values(), speech=directory / "ref.rttm"):
        name = result.recording
        errors += score_recording(corpus.reference[name], result.turns, corpus.uem[name])
    default = compute_errors(directory)["stage 5"]
    assert errors.der < default.der - 4
    # The pauses inside the reference turns are scored too now, and some go to the other speaker.
    assert errors.to_percent(errors.confusion) < default.to_percent(default.confusion) + 3
