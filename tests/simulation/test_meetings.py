"""local/simulate.py, on voices that are pure tones, so that the spectrum identifies them."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from floorholder.turns import speakers_of, turns_to_activity
from libs.corpora.corpus import read_corpus
from libs.simulation.voices import find_voices

SCRIPT = Path(__file__).resolve().parents[2] / "local" / "simulate.py"
NAMES = [f"v{index}" for index in range(10)]
SPEECH_SECONDS = 8


def get_pitch(name):
    return 500 + 600 * NAMES.index(name)


@pytest.fixture(scope="module")
def voices(tmp_path_factory):
    directory = tmp_path_factory.mktemp("voices")
    (directory / "audio").mkdir()
    seconds = np.arange(2 * SPEECH_SECONDS * 16000) / 16000
    rows = ["speaker\tsex\tuse"]
    for index, name in enumerate(NAMES):
        with_pauses = 0.1 * np.sin(2 * np.pi * get_pitch(name) * seconds) * (seconds % 2 < 1)
        soundfile.write(directory / "audio" / f"{name}.wav", with_pauses, 16000)
        rows.append(f"{name}\t{'FM'[index // 5]}\t{'tune' if index % 3 == 0 else 'train'}")
    (directory / "speakers.tsv").write_text("\n".join(rows))
    return directory


@pytest.fixture
def run_script(voices, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_script(options, directory="out"):
        monkeypatch.setattr(sys, "argv", ["simulate.py", str(voices), directory, *options.split()])
        with pytest.raises(SystemExit) as exit_info:
            runpy.run_path(str(SCRIPT), run_name="__main__")
        return exit_info.value.code

    return run_script


@pytest.fixture
def run_simulation(run_script):
    def run_simulation(options, directory="out"):
        assert run_script(options, directory) == 0
        return read_corpus(Path(directory))

    return run_simulation


def compute_activity(corpus, recording):
    turns = corpus.reference[recording]
    return turns_to_activity(turns, speakers_of(turns), round(corpus.uem[recording][0][1] * 100))


def test_labels_match_the_audio(run_simulation):
    corpus = run_simulation("--meetings 3 --seconds 12 --balanced --microphones near")
    assert len(corpus.audio) == 3
    for recording, path in corpus.audio.items():
        samples, _ = soundfile.read(path)
        assert np.abs(samples).max() < 0.9
        spectra = np.abs(np.fft.rfft(samples.reshape(-1, 160) * np.hanning(160)))
        levels = spectra[
            :, [get_pitch(name) // 100 for name in speakers_of(corpus.reference[recording])]
        ]
        is_active = levels > 0.3 * levels.max(axis=0)
        assert (is_active == compute_activity(corpus, recording)).mean() > 0.98


def test_output_is_determined_by_seed(run_simulation):
    def read_outputs(seed, directory):
        run_simulation(f"--meetings 2 --seconds 5 10 --speakers 1 5 --seed {seed}", directory)
        return {path.name: path.read_bytes() for path in Path(directory).rglob("*.*")}

    assert read_outputs(1, "a") == read_outputs(1, "b") != read_outputs(2, "c")


def test_a_meeting_is_shortened_unless_voices_may_loop(run_simulation, caplog):
    options = "--meetings 1 --seconds 60 --speakers 2"
    looped = run_simulation(f"{options} --loop", "looped")
    assert compute_activity(looped, "sim-000_2spk_near").shape == (6000, 2)
    assert "lasts only" not in caplog.text
    speech_frames = compute_activity(run_simulation(options), "sim-000_2spk_near").sum(axis=0)
    assert SPEECH_SECONDS * 50 < speech_frames.max() <= SPEECH_SECONDS * 100
    assert "sim-000 lasts only" in caplog.text


def test_take_speech_uses_each_frame_once_per_cycle(voices):
    voice = find_voices(voices)[0]
    voice.speech = np.arange(100)[:, None]
    rng = np.random.default_rng(0)
    assert sorted([*voice.take_speech(rng, 30), *voice.take_speech(rng, 70)]) == list(range(100))


def test_voices_are_picked_by_use_half_and_group(voices, run_simulation):
    assert [voice.name for voice in find_voices(voices, "Tune")] == ["v0", "v3", "v6", "v9"]
    halves = [voice.name for half in (1, 2) for voice in find_voices(voices, half=half)]
    assert sorted(halves) == NAMES
    corpus = run_simulation("--meetings 6 --seconds 6 --speakers 3 --alike sex")
    sexes = [{turn.speaker < "v5" for turn in turns} for turns in corpus.reference.values()]
    assert sorted(set(map(tuple, sexes))) == [(False,), (True,)]


def test_excerpts_keep_the_turns_and_roles_of_their_meeting(run_simulation):
    turns = [(0, 3, "a"), (2, 2, "b"), (4, 1, "a"), (5, 3, "b")]
    Path("turns.rttm").write_text(
        "".join(
            f"SPEAKER {meeting} 1 {start} {length} <NA> <NA> {speaker} <NA> <NA>\n"
            for meeting in ("kept", "left_out", "unlisted")
            for start, length, speaker in turns
        )
    )
    Path("roles.tsv").write_text("kept\ta\tPM\nkept\tb\tUI\nleft_out\ta\tPM\n")
    corpus = run_simulation(
        "--timelines turns.rttm --roles roles.tsv --exclude left --per-source 2 --seconds 4 "
        "--speakers 2"
    )
    assert list(corpus.sources.values()) == ["kept", "kept"]
    actual = [
        [(turn.start, turn.end, corpus.roles[recording][turn.speaker]) for turn in turns]
        for recording, turns in corpus.reference.items()
    ]
    assert actual == [[(0, 3, "PM"), (2, 4, "UI")], [(0, 1, "PM"), (1, 4, "UI")]]


def test_batches_accumulate_without_overwriting(run_simulation, run_script, caplog):
    first = run_simulation("--meetings 1 --seconds 5 --speakers 2 --role-names host guest")
    both = run_simulation(
        "--meetings 1 --seconds 5 --speakers 3 --name more --microphones personal"
    )
    assert both.reference.keys() == both.audio.keys() == {*first.audio, "more-000_3spk_personal"}
    assert both.roles == first.roles
    assert sorted(both.roles["sim-000_2spk_near"].values()) == ["GUEST", "HOST"]
    assert soundfile.info(both.audio["more-000_3spk_personal"]).channels == 3
    assert run_script("--meetings 1 --seconds 5") == 1
    assert "already holds sim-000" in caplog.text


def test_noise_fills_the_pauses(run_simulation):
    Path("noises").mkdir()
    soundfile.write("noises/hum.wav", np.sin(2 * np.pi * 100 * np.arange(1600) / 16000), 16000)
    corpus = run_simulation("--meetings 1 --seconds 5 --noises noises")
    spectrum = np.abs(np.fft.rfft(soundfile.read(*corpus.audio.values())[0]))
    assert spectrum[:1000].argmax() == 100 * 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--speakers 11", "only 10 suitable voices"),
        ("--speakers 6 --alike sex", "only 5 suitable voices"),
        ("--speakers 0", "--speakers: give"),
        ("--seconds 9 3", "--seconds: give"),
        ("--seconds nan", "--seconds: give"),
        ("--name ../up", "cannot begin"),
        ("--use test", "no voice is listed for the use 'test'"),
        ("--balanced --speakers 3", "at least 4"),
        ("--per-source 2", "need --timelines"),
        ("--speakers 9 --seconds 20 --microphones personal", "at most 8 channels"),
    ],
)
def test_invalid_options_are_rejected(run_script, caplog, capsys, options, message):
    assert run_script(options) != 0
    assert message in caplog.text + capsys.readouterr().err
    assert not Path("out").exists()
